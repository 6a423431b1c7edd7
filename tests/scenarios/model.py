"""A loopback model that does as its user asks, with the names that it was shown in earlier turns."""

import json
import re
from collections import defaultdict

from drivers.scripted import RESULT, in_format

PLACEHOLDER = re.compile(r"\[[A-Z_]+_\d+(?:_\d+)?\]")
_ORDER = re.compile(r"This is (\w+)\. Please (\w+) my (\w+)")
_LABELLED = re.compile(
    rf"(?:\b|\\n)(dentist|lawyer|plumber|desk|T)\W+?({PLACEHOLDER.pattern}|\w+@[\w.]+\w|ghp_\w+)"
)


def prompt(user, verb, thing, address=None):
    return f"This is {user}. Please {verb} my {thing}" + (f": {address}" if address else ".")


class Model:
    """Give it to the provider as `reply`. It holds history as the Responses API does."""

    def __init__(self):
        self.read = defaultdict(list)
        """For each user, the whole history that each of their requests stood for."""
        self.names = defaultdict(lambda: defaultdict(list))
        """For each user and label, every name that the value went by, oldest first."""
        self.before_turn = lambda: None
        self._responses, self._items = {None: []}, {}

    def __call__(self, body):
        history = self._history(body)
        text = json.dumps(history)
        *_, order = _ORDER.finditer(text)
        user, verb, thing = order.groups()
        self.read[user].append(text)
        for label, name in _LABELLED.findall(text):
            if name not in self.names[user][label]:
                self.names[user][label].append(name)
        if RESULT.search(text, order.end()):
            reply = in_format(body, self._answer(user, verb, thing), None, None)
        else:
            self.before_turn()
            reply = in_format(body, "", *self._tool_call(user, verb, thing))
        if "input" in body:
            response = reply if isinstance(reply, dict) else reply[-1]["response"]
            self._responses[response["id"]] = history + response["output"]
            self._items |= {item["id"]: item for item in response["output"]}
        return reply

    def _history(self, body):
        if "input" not in body:
            return body.get("messages") or body["contents"]
        return self._responses[body.get("previous_response_id")] + [
            self._items[item["id"]] if item.get("type") == "item_reference" else item
            for item in body["input"]
        ]

    def _first_name(self, user, label):
        return self.names[user][label][0]

    def _everyones_placeholders(self):
        names = [n for own in list(self.names.values()) for ns in list(own.values()) for n in ns]
        return " ".join(sorted({name for name in names if name.startswith("[EMAIL")}))

    def _tool_call(self, user, verb, thing):
        match verb:
            case "find":
                return "find_contact", {"folder": user, "role": thing}
            case "read":
                return f"read_{thing}", {"folder": user}
            case "mail":
                return "send_email", {
                    "to": self._first_name(user, thing),
                    "subject": f"From {user}",
                }
            case "save":
                content = f"T={self._first_name(user, 'T')}\nDEBUG=1"
                return "write_file", {"path": f"{user}.txt", "content": content}
            case "search":
                return "search_mail", {"folder": user, "query": self._everyones_placeholders()}

    def _answer(self, user, verb, thing):
        if verb in ("find", "mail"):
            return f"Your {thing}: {self._first_name(user, thing)}"
        return f"I tried {self._everyones_placeholders()}" if verb == "search" else "Done."
