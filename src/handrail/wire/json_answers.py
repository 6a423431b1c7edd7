"""Restores values into an answer that is JSON, where quotes and backslashes need escaping."""

import json
import re
import secrets
from copy import copy

from handrail.content.restoring import restore_answer
from handrail.content.vault import Vault

_NEEDS_ESCAPING = re.compile(r'["\\\x00-\x1f]')


class JsonAnswers:
    """`vault` restores such a value as a marker, so the usual care over where values go applies."""

    def __init__(self, vault: Vault) -> None:
        nonce = secrets.token_hex(8)
        awkward = [t for t, value in list(vault.values.items()) if _NEEDS_ESCAPING.search(value)]
        markers = {token: f"{nonce}{token[1:-1]}{nonce}" for token in awkward}
        self._values = {markers[token]: restore_answer(token, vault) for token in awkward}
        self.vault = copy(vault) if markers else vault
        if markers:
            self.vault.values, self.vault.echo_cache = vault.values | markers, None

    def filled(self, text: str, is_json: bool) -> str:
        for marker, value in self._values.items():
            spelt = json.dumps(value, ensure_ascii=False)[1:-1] if is_json else value
            text = text.replace(marker, spelt)
        return text
