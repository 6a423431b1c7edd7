"""How entries are linked, signed and checked."""

import hashlib
import hmac
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from handrail.audit.canonical import canonical

FORMAT_VERSION = 1
GENESIS = "0" * 64
CHECKPOINT_LOST = "checkpoint_lost"
_SEAL = ("hash", "prev_hash", "signature")

Entry = dict[str, Any]


class Head(NamedTuple):
    """The last entry of a chain."""

    seq: int = 0
    hash: str = GENESIS


class Verification(msgspec.Struct):
    """`broken_at` is the sequence number at which the chain stops holding."""

    ok: bool
    entries: int
    head: str
    broken_at: int | None = None
    reason: str | None = None
    warnings: list[str] = []


def entry_hash(prev_hash: str, entry: Mapping[str, Any]) -> str:
    body = {key: value for key, value in entry.items() if key not in _SEAL}
    return hashlib.sha256(prev_hash.encode() + canonical(body)).hexdigest()


def signature(key: bytes, text: str) -> str:
    return "hmac-sha256:" + hmac.digest(key, text.encode(), "sha256").hex()


def is_signed(key: bytes, text: str, claimed: object) -> bool:
    return hmac.compare_digest(signature(key, text).encode(), ascii(claimed)[1:-1].encode())


def seal(entry: Entry, head: Head, key: bytes | None) -> bytes:
    """Link `entry`, in place, to the chain that ends at `head`. Returns its line."""
    for field in _SEAL if "hash" in entry else ():
        entry.pop(field, None)
    entry["v"], entry["seq"] = FORMAT_VERSION, head.seq + 1
    body = canonical(entry)
    entry["prev_hash"] = head.hash
    own = entry["hash"] = hashlib.sha256(head.hash.encode() + body).hexdigest()
    tail = f',"prev_hash":"{head.hash}","hash":"{own}"'
    if key:
        entry["signature"] = signature(key, own)
        tail += f',"signature":"{entry["signature"]}"'
    return b"%b%b}\n" % (body[:-1], tail.encode())


def verify_chain(
    entries: Iterable[Mapping[str, Any] | None],
    key: bytes | str | None = None,
    checkpoint: Head | None = None,
) -> Verification:
    """Check sequence, links, hashes and signatures in constant memory. None is an unreadable line."""
    secret = key.encode() if isinstance(key, str) else key
    head, unchecked, lost_at = Head(), False, None
    for entry in entries:
        fault = _fault(entry, head, secret)
        if entry and checkpoint and checkpoint.seq == head.seq + 1 and not fault:
            fault = None if entry["hash"] == checkpoint.hash else "it differs from the checkpoint"
        if fault or entry is None:
            return Verification(False, head.seq, head.hash, head.seq + 1, fault)
        head, unchecked = Head(head.seq + 1, entry["hash"]), unchecked or "signature" in entry
        if lost_at is None and entry.get("kind") == CHECKPOINT_LOST:
            lost_at = head.seq
    if checkpoint and checkpoint.seq > head.seq:
        reason = f"the log ends early: the checkpoint counts {checkpoint.seq} entries"
        return Verification(False, head.seq, head.hash, head.seq + 1, reason)
    result = Verification(True, head.seq, head.hash)
    if unchecked and not key:
        result.warnings.append("The log is signed, but no key was given to check the signatures.")
    # As grave as a checkpoint that is missing now: a fault with a key, a warning without.
    if lost_at and key:
        result.ok, result.broken_at = False, lost_at
        result.reason = "the checkpoint was missing or invalid, so entries may have been cut here"
    elif lost_at:
        result.warnings.append(
            f"The checkpoint was missing or invalid at entry {lost_at}, "
            "so entries may have been cut there."
        )
    return result


def _fault(entry: Mapping[str, Any] | None, head: Head, key: bytes | None) -> str | None:
    if entry is None:
        return "the line is not a JSON entry"
    if entry.get("v", FORMAT_VERSION) != FORMAT_VERSION:
        return "its format version is unknown; a newer Handrail may read it"
    if entry.get("seq") != head.seq + 1:
        return "it is missing or out of order"
    if entry.get("prev_hash") != head.hash:
        return "it does not link to the entry before it"
    if entry.get("hash") != entry_hash(head.hash, entry):
        return "its content does not match its hash"
    if key and not is_signed(key, entry["hash"], entry.get("signature")):
        return "its signature is missing or wrong"
    return None
