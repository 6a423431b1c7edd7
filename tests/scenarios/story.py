"""The conversation that every scenario plays, and what must be true once it is over."""

import json
from collections import defaultdict

from handrail import Guard
from scenarios.model import PLACEHOLDER, Model, prompt
from scenarios.office import CONTACTS, TOKENS, USERS, calls_for, private_to

# Each value is used an odd number of turns after it was shown, so by the other of two workers.
TURNS = [
    ("find", "dentist"),
    ("find", "lawyer"),
    ("find", "plumber"),
    ("mail", "dentist"),
    ("mail", "lawyer"),
    ("mail", "plumber"),
    ("read", "settings"),
    ("save", "settings"),  # Refused: the model has only a placeholder for the token.
    ("read", "note"),
    ("search", "mail"),  # The model tries the placeholders of every user.
    ("mail", "desk"),  # Held: only the note names this address.
]


class Story:
    def __init__(self, host, policy, provider):
        self.host, self.policy, self.url = host, policy, provider.url
        self.model = provider.reply = Model()
        self.shown = defaultdict(dict)

    def worker(self):
        """A new one, which shares nothing with the others but the store."""
        return self.host(self.policy, self.url)

    async def play(self, worker, user, turn):
        verb, thing = turn
        # A host that hides addresses in results alone could not hide one that the user typed.
        may_type = self.host.guards_model or not self.host.hides_addresses
        address = CONTACTS[user][thing] if verb == "find" and may_type else None
        self.shown[user][turn] = await worker.turn(user, prompt(user, verb, thing, address))

    def check(self):
        """Fails with every invariant that is broken."""
        operator = Guard(self.policy)
        faults = list(self._counting_faults(operator))
        for user in self.shown:
            faults += self._naming_faults(user)
            faults += self._delivery_faults(user)
            faults += self._privacy_faults(user, operator)
        assert not faults, "\n".join(faults)

    def _naming_faults(self, user):
        names, meanings = self.model.names[user], defaultdict(list)
        for label, own in names.items():
            if len(own) != 1:
                yield f"renumbered: {user}'s {label} went by {own}"
            for name in own:
                meanings[name].append(label)
                if (self.host.hides_addresses or label == "T") and not PLACEHOLDER.fullmatch(name):
                    yield f"not hidden: the model saw {user}'s {label}"
        for name, labels in meanings.items():
            if len(labels) > 1:
                yield f"reissued: {name} stood for {user}'s {labels}"

    def _delivery_faults(self, user):
        recipients = [call["to"] for call in calls_for(user, "send_email")]
        if recipients != list(CONTACTS[user].values()):
            yield f"wrong recipients: {user}'s mail went to {recipients}"
        for role, address in CONTACTS[user].items() if self.host.guards_model else ():
            for verb in ("find", "mail"):
                if (answer := self.shown[user][verb, role]) != f"Your {role}: {address}":
                    yield f"wrong answer: {user} was shown {answer!r}"
        for call in calls_for(user, "write_file"):
            if TOKENS[user] not in call["content"]:
                yield f"secret destroyed: {user}'s file was overwritten with {call['content']!r}"

    def _privacy_faults(self, user, operator):
        held = [own for own in map(repr, operator.approvals()) if f"From {user}" in own]
        if len(held) != 1:
            yield f"wrongly held: {len(held)} of {user}'s calls wait, where one should"
        audiences = {
            "model": self.model.read[user],
            "tools": calls_for(user),
            "answers": list(self.shown[user].values()),
            "approver": held,
        }
        others = [value for other in USERS if other != user for value in private_to(other)]
        for audience, seen in audiences.items():
            if leaked := [value for value in others if value in json.dumps(seen)]:
                yield f"leaked: {leaked} reached {user}'s {audience}"

    def _counting_faults(self, operator):
        runs = defaultdict(list)
        for batch in operator.audit.batches():
            for entry in batch.entries:
                if entry["kind"] == "call" and entry.get("outcome") == "ok":
                    runs[entry["agent"], entry["run_id"]].append(entry)
        logged, ran = sum(map(len, runs.values())), sum(len(calls_for(own)) for own in self.shown)
        if logged != ran:
            yield f"miscounted: {ran} calls ran, and the log has {logged}"
        if not self.host.names_run:
            return
        if len(runs) != len(self.shown):
            yield f"miscounted: {len(self.shown)} conversations are logged as {list(runs)}"
        for run, entries in runs.items():
            counters = operator.new_session(*run).counters
            writes = sum(entry["class"] == "write" for entry in entries)
            if (counters.get("tool_calls"), counters.get("writes", 0)) != (len(entries), writes):
                yield f"miscounted: {counters} for {len(entries)} calls and {writes} writes"
