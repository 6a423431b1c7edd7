"""How entries are linked, signed and checked."""

import hashlib
import hmac
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from handrail.audit.canonical import canonical, digest

FORMAT_VERSION = 1
GENESIS = "0" * 64
CHECKPOINT_LOST = "checkpoint_lost"
_SEAL = ("hash", "prev_hash", "signature")

_SIGNATURE = re.compile(rb',"signature":"hmac-sha256:[0-9a-f]{64}"')
_UNSIGNED_TAIL_BYTES = len(f'{GENESIS}","hash":"{GENESIS}"}}\r\n')
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

Entry = dict[str, Any]


class _Outline(msgspec.Struct):
    v: int
    seq: int
    kind: Any = None


_decode = msgspec.json.Decoder(Entry).decode
_decode_outline = msgspec.json.Decoder(_Outline).decode


class Head(NamedTuple):
    """The last entry of a chain."""

    seq: int = 0
    hash: str = GENESIS


class Verification(msgspec.Struct):
    """The result of checking a chain. `broken_at` is the `seq` at which it stops holding."""

    ok: bool
    entries: int
    head: str
    broken_at: int | None = None
    reason: str | None = None
    warnings: list[str] = []
    heads: dict[int, Head] = {}
    """Where each writer has a chain. `head` is then a hash of them all."""

    @classmethod
    def of_chains(cls, chains: Mapping[int, "Verification"]) -> "Verification":
        """One result for a log in which each writer has a chain. The first fault decides."""
        heads = {writer: Head(own.entries, own.head) for writer, own in chains.items()}
        total = cls(True, sum(head.seq for head in heads.values()), digest(list(heads.items())))
        total.heads = heads
        total.warnings = list(dict.fromkeys(w for own in chains.values() for w in own.warnings))
        for writer, own in chains.items():
            if not own.ok:
                return total.failed(f"in the chain of writer {writer}, {own.reason}", own.broken_at)
        return total

    def failed(self, reason: str, at: int | None = None) -> "Verification":
        """A copy of this result that reports a fault."""
        return msgspec.structs.replace(self, ok=False, broken_at=at, reason=reason)


def entry_hash(prev_hash: str, entry: Mapping[str, Any]) -> str:
    """The `hash` that an entry must have if it follows the one with `prev_hash`."""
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


def parse_lines(lines: list[bytes]) -> list[Entry]:
    """Those that are entries."""
    try:
        return list(filter(None, map(_decode, lines)))
    except _UNREADABLE:
        return list(filter(None, map(parse_line, lines)))


def parse_line(line: bytes) -> Entry | None:
    try:
        return _decode(line.removeprefix(b"\xef\xbb\xbf"))
    except _UNREADABLE:
        return None


class ChainCheck:
    """Checks sequence, links, hashes and signatures, an entry at a time, up to the first fault."""

    def __init__(self, key: bytes | str | None = None, checkpoint: Head | None = None) -> None:
        self._key, self._checkpoint = key.encode() if isinstance(key, str) else key, checkpoint
        self._seq, self._hash = Head()
        self._has_signatures, self._lost_at = False, 0
        self.fault: str | None = None

    def add(self, entry: Mapping[str, Any] | None) -> None:
        """None is an unreadable line."""
        self.fault = self.fault or _fault(entry, Head(self._seq, self._hash), self._key)
        if entry and not self.fault:
            self._advance(entry["hash"], "signature" in entry, entry.get("kind"))

    def add_line(self, line: bytes) -> None:
        """A line that is still as `seal` wrote it begins with the very bytes that were hashed."""
        if self.fault:
            return
        body, _, tail = line.rpartition(b',"prev_hash":"')
        own = hashlib.sha256(b"%b%b}" % (self._hash.encode(), body)).hexdigest()
        expected = f'{self._hash}","hash":"{own}"'
        if self._key:
            expected += f',"signature":"{signature(self._key, own)}"'
        elif len(tail) > _UNSIGNED_TAIL_BYTES and (signed := _SIGNATURE.search(tail)):
            expected += signed[0].decode()
        if hmac.compare_digest(tail.rstrip(b"\r\n"), f"{expected}}}".encode()):
            try:
                outline = _decode_outline(line)
                if outline.v == FORMAT_VERSION and outline.seq == self._seq + 1:
                    self._advance(own, len(expected) > _UNSIGNED_TAIL_BYTES, outline.kind)
                    return
            except _UNREADABLE:
                pass
        self.add(parse_line(line))

    def _advance(self, own_hash: str, has_signature: bool, kind: object) -> None:
        checkpoint = self._checkpoint
        if checkpoint and checkpoint.seq == self._seq + 1 and checkpoint.hash != own_hash:
            self.fault = "it differs from the checkpoint"
            return
        self._seq, self._hash = self._seq + 1, own_hash
        self._has_signatures |= has_signature
        if kind == CHECKPOINT_LOST:
            self._lost_at = self._lost_at or self._seq

    def result(self) -> Verification:
        result, checkpoint = Verification(True, self._seq, self._hash), self._checkpoint
        if self.fault:
            return result.failed(self.fault, self._seq + 1)
        if checkpoint and checkpoint.seq > self._seq:
            reason = f"the log ends early: the checkpoint counts {checkpoint.seq} entries"
            return result.failed(reason, self._seq + 1)
        if self._has_signatures and not self._key:
            result.warnings.append(
                "The log is signed, but no key was given to check the signatures."
            )
        # As grave as a checkpoint that is missing now: a fault with a key, a warning without.
        if self._lost_at and self._key:
            reason = "the checkpoint was missing or invalid, so entries may have been cut here"
            return result.failed(reason, self._lost_at)
        if self._lost_at:
            result.warnings.append(
                f"The checkpoint was missing or invalid at entry {self._lost_at}, "
                "so entries may have been cut there."
            )
        return result


def verify_chain(
    entries: Iterable[Mapping[str, Any] | None],
    key: bytes | str | None = None,
    checkpoint: Head | None = None,
) -> Verification:
    """Check one chain in constant memory. None is an unreadable line."""
    check = ChainCheck(key, checkpoint)
    for entry in entries:
        check.add(entry)
        if check.fault:
            break
    return check.result()


def _fault(entry: Mapping[str, Any] | None, head: Head, key: bytes | None) -> str | None:
    if entry is None:
        return "the line is not a JSON entry"
    if entry.get("v", FORMAT_VERSION) != FORMAT_VERSION:
        return "its format version is unknown; a newer Handrail may read it"
    if entry.get("seq") != head.seq + 1:
        return "it is missing or out of order"
    if entry.get("prev_hash") != head.hash:
        return "it does not link to the entry before it"
    try:
        if entry.get("hash") != entry_hash(head.hash, entry):
            return "its content does not match its hash"
    except RecursionError:
        return "it is nested more deeply than any entry"
    if key and not is_signed(key, entry["hash"], entry.get("signature")):
        return "its signature is missing or wrong"
    return None
