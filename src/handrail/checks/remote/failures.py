"""Turns an exception into a result that is safe to log."""

import json
import re
from typing import Any

from handrail.checks.base import CheckResult
from handrail.content.masking import mask

_LONGEST_READ = 2000
_LONGEST_SHOWN = 300
_SHORTEST_QUOTE = 12
_ESCAPE = re.compile(r'\\["\\nrt]')
_FILTER = re.compile(r"content[_ ](?:filter|policy_violation)|ResponsibleAIPolicy", re.I)


class UnusableReply(ValueError):
    """The provider answered, but with no verdict. The message never quotes the reply."""


def failed(error: Exception, judged: str, info: dict[str, Any]) -> CheckResult:
    info = {**info, "error": f"{type(error).__name__}: {_message(error, judged)}"[:_LONGEST_SHOWN]}
    if _FILTER.search(f"{getattr(error, 'code', '')} {error}"):
        info["third_party_filter"] = True
    return CheckResult(execution_failed=True, original_exception=error, info=info)


def _message(error: Exception, judged: str) -> str:
    if isinstance(error, UnusableReply):
        return str(error)
    body = getattr(error, "body", None)
    # The rest of an error's body may repeat the request.
    message = body.get("message") if isinstance(body, dict) else None
    if not isinstance(message, str):
        message = str(error)
    elif status := getattr(error, "status_code", None):
        message = f"HTTP {status}. {message}"
    return _without_quotes(mask(message[:_LONGEST_READ]), judged.strip())


def _without_quotes(message: str, judged: str) -> str:
    """Providers quote the input that they refuse, whole or in part, plain or escaped."""
    size = min(_SHORTEST_QUOTE, len(judged))
    if size < 4:
        return message
    unescaped = _ESCAPE.sub(lambda match: json.loads(f'"{match[0]}"'), judged)
    forms = "\n".join([judged, unescaped, json.dumps(judged), repr(judged)])
    kept = list(message)
    for start in range(len(message) - size + 1):
        if message[start : start + size] in forms:
            kept[start : start + size] = "\0" * size
    return re.sub("\0+", "...", "".join(kept))
