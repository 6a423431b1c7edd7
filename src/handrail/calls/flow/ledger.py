"""A conversation's flow records, as rows in a store. They are sealed, since digests can be guessed."""

from collections.abc import Iterable
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from handrail.calls.flow.records import UNKNOWN_TURNS, FlowRecord
from handrail.calls.state import Rows, get_all
from handrail.sealing import StateKey

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(FlowRecord).decode


def ledger_of(owner: str) -> str:
    """The prefix of its rows. Hashed, so that no name is the start of another's."""
    return f"flow/{blake2b(owner.encode(errors='surrogatepass'), digest_size=12).hexdigest()}/"


def add_records(
    rows: Rows,
    key: StateKey,
    ledger: str,
    records: Iterable[FlowRecord],
    now: float,
    lifetime_s: float,
) -> None:
    """A record that is there already keeps its place in the order."""
    named: dict[str, FlowRecord] = {}
    for index, record in enumerate(records):
        row = ledger + key.digest(_encode(replace(record, at=0)))[:24]
        named.setdefault(row, replace(record, at=record.at or now + index * 1e-6))
    for (row, record), stored in zip(named.items(), get_all(rows, list(named)), strict=True):
        if stored is None:
            rows.put(row, key.seal(ledger, _encode(record)), now + lifetime_s)


def load_records(rows: Rows, key: StateKey, ledger: str) -> list[FlowRecord]:
    """Oldest first."""
    opened = (key.open(ledger, sealed) for _, sealed in rows.scan(ledger))
    found = [UNKNOWN_TURNS if plain is None else _decode(plain) for plain in opened]
    return sorted(found, key=lambda record: record.at)
