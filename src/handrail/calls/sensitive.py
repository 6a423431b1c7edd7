"""Which kinds of secret and personal data a call's arguments hold."""

import re
from typing import Any

from handrail.content.masking import sensitive
from handrail.content.secret_fields import is_secret_field
from handrail.content.structured import edit_strings
from handrail.detect import lazy

SECRET_KINDS = frozenset({"api_key", "password", "ssh_key", "jwt", "database_url"})
_KINDS = {"private_key": "ssh_key", "jwt": "jwt", "url_password": "password"}
_PASSWORD = lazy.pattern(r"(?:passw|passphrase|senha)\w*\W*\Z", re.I)
_DATABASE = lazy.pattern(
    r"(?:postgres|mysql|mariadb|mongodb|redis|mssql|sqlserver|oracle)\S*://\S*\Z", re.I
)


def sensitive_kinds(arguments: dict[str, Any]) -> dict[str, str]:
    """From each kind found to the first argument that holds it."""
    kinds: dict[str, str] = {}
    for name, value in arguments.items():

        def look(text: str, label: str, name: str = name) -> str:
            for kind in _kinds_in(text, label):
                kinds.setdefault(kind, name)
            return text

        edit_strings(value, look, name)
    return kinds


def _kinds_in(text: str, label: str) -> list[str]:
    kinds = []
    if text and is_secret_field(label):
        kinds.append("password" if _PASSWORD.search(label) else "api_key")
    for finding in sensitive(text, label):
        own = finding.category.partition(".")[2]
        before = text[max(finding.start - 200, 0) : finding.start] or label
        if finding.detector == "pii":
            kinds.append(own)
        elif own == "generic_secret" and _PASSWORD.search(before):
            kinds.append("password")
        else:
            kinds.append(_KINDS.get(own, "api_key"))
        if own == "url_password" and _DATABASE.search(before):
            kinds.append("database_url")
    return kinds
