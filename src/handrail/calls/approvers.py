"""People who may approve. Their tokens are stored only as hashes."""

import hashlib
import secrets

import msgspec

from handrail.calls.state import Rows, dump, load, load_all
from handrail.errors import GuardError


class Approver(msgspec.Struct):
    name: str
    token_hash: str
    can_strong: bool = False


def hash_token(token: str) -> str:
    return "sha256:" + hashlib.sha256(token.strip().encode(errors="replace")).hexdigest()


def add_approver(rows: Rows, name: str, can_strong: bool) -> str:
    """Returns the token, which cannot be shown again."""
    if not name.strip() or rows.get(f"approver/{name}")[0]:
        raise GuardError(
            "INVALID_ARGUMENTS", f"The name '{name}' is blank or taken.", "Choose another."
        )
    token = f"hra_{secrets.token_hex(20)}"
    rows.put(f"approver/{name}", dump(Approver(name, hash_token(token), can_strong)))
    return token


def remove_approver(rows: Rows, name: str) -> None:
    if load(rows, f"approver/{name}", Approver) is None:
        raise GuardError(
            "INVALID_ARGUMENTS",
            f"There is no approver '{name}'.",
            "Check `handrail approvers list`.",
        )
    rows.delete(f"approver/{name}")


def approvers(rows: Rows) -> list[Approver]:
    return load_all(rows, "approver/", Approver)


def authenticate_approver(rows: Rows, token: str) -> Approver:
    wanted = hash_token(token)
    for approver in approvers(rows):
        if secrets.compare_digest(approver.token_hash, wanted):
            return approver
    raise GuardError(
        "INVALID_ARGUMENTS", "That is no approver's token.", "Check it, or add the approver."
    )
