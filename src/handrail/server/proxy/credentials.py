"""Keeps the credentials that upstreams are given from coming back in what they say.

The content rules know secrets by their shape or label. These are known by value.
"""

import re
from collections.abc import AsyncIterator, Iterable

import msgspec

from handrail.content.secret_fields import is_secret_field
from handrail.content.structured import edit_strings
from handrail.content.vault import UPSTREAM_CREDENTIAL
from handrail.errors import GuardError
from handrail.policy.proxy import Upstream
from handrail.server.proxy.peer import Fault
from handrail.server.proxy.protocol import Json

# Anything shorter or plainer, such as `postgres`, turns up in ordinary text. So does a path.
_DISTINCTIVE = re.compile(r"(?![/~.])(?=.*\d)(?=.*[^\W\d])\S{12,}")
_encode = msgspec.json.Encoder().encode


class Credentials:
    def __init__(self, upstreams: Iterable[Upstream]) -> None:
        values = {
            word
            for own in upstreams
            for name, value in (*own.env.items(), *own.headers.items(), ("token", own.auth or ""))
            if is_secret_field(name)
            for word in value.split()
            if _DISTINCTIVE.fullmatch(word)
        }
        self._values = sorted(values, key=len, reverse=True)
        self._in_json = [_encode(value)[1:-1] for value in values]

    async def hidden_in(self, messages: AsyncIterator[Json | Fault]) -> AsyncIterator[Json | Fault]:
        async for message in messages:
            yield self._without_any(message) if self._values and type(message) is dict else message

    def _without_any(self, message: Json) -> Json | Fault:
        data = _encode(message)
        if not any(value in data for value in self._in_json):
            return message
        try:
            edited: Json = edit_strings(message, self._hide)
        except GuardError:
            return Fault(0, "sent a message that is nested too deeply")
        return edited

    def _hide(self, text: str, _label: str) -> str:
        for value in self._values:
            text = text.replace(value, UPSTREAM_CREDENTIAL)
        return text
