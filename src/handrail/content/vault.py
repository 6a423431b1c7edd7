"""Placeholders, and the values behind them.

A placeholder has one meaning for ever. A vault may forget a meaning, but it never gives that number
out again. Copies of one vault can grow apart in several processes; `absorb` is how they agree.
"""

import hashlib
import json
import os
import re
from collections.abc import Awaitable, Iterable, Mapping
from functools import lru_cache
from typing import Any, Protocol

from handrail.bounded import BoundedCache
from handrail.content.spellings import PLAIN_SPELLING, may_be_one
from handrail.detect.view import encode
from handrail.errors import GuardError

PLACEHOLDER = re.compile(r"\[([A-Z0-9_]{1,80})_([1-9][0-9]{0,8})\]")
ONE_WAY = "REDACTED_"
UPSTREAM_CREDENTIAL = f"[{ONE_WAY}UPSTREAM_CREDENTIAL_1]"
"""The MCP proxy puts this in results before any vault sees them."""
_FORMAT_VERSION = 1
_FLOOR = ""
_SPELLING = re.compile(r"\[([A-Z_]+)(_\d+)?_\d+\]")

Numbers = dict[str, int]
"""The highest number given out under each label. Numbering starts above the one under ``""``."""


@lru_cache(maxsize=1024)
def label_of(category: str) -> str:
    label = re.sub(r"[^A-Z0-9]", "_", category.split(".", 1)[-1].upper())[:64] or "VALUE"
    # Only a one-way placeholder may begin like one.
    return f"_{label}" if f"{label}_".startswith(ONE_WAY) else label


def kind_of(token: str) -> str:
    """The label of a placeholder: `EMAIL` for `[EMAIL_1]`, and for its other spelling `[EMAIL_1_2]`."""
    match = _SPELLING.fullmatch(token)
    return match[1] if match else token[1:].rpartition("_")[0]


def high_numbers() -> Numbers:
    """A start that is high and random, so as not to meet any number that we cannot know of."""
    return {_FLOOR: 100 * (10 + int.from_bytes(os.urandom(4)) % 9990)}


class Renames(dict[str, str]):
    """Placeholders that another copy gave out first, each with the one to use instead."""

    def apply(self, text: str) -> str:
        return PLACEHOLDER.sub(lambda match: self.get(match[0], match[0]), text) if self else text


class Vault:
    """One conversation's placeholders. One-way values are kept only as salted hashes."""

    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        """Restorable placeholders and their values."""
        self.urls: set[str] = set()
        """URLs that the user wrote with a value inside, as the model was shown them."""
        self.originals: set[str] = set()
        """Text that only looks like a placeholder: a tool's own result held it."""
        self.numbers: Numbers = {}
        self.owner: str | None = None
        """The key of the run whose stored vault this is a copy of."""
        self.echo_cache: Any = None
        self._tokens: dict[str | bytes, str] = {}
        self._first_spellings: dict[str | bytes, str] = {}
        self._reserved: set[str] = set()
        self._salt = b""
        self._numbers_when_copied: Numbers = {}
        self._size_when_copied = (0, 0, 0, 0, 0, 0)

    @property
    def has_news(self) -> bool:
        """Whether it has changed since it was made or copied."""
        return self._size() != self._size_when_copied

    @property
    def starts_low(self) -> bool:
        """Whether it has values under numbers that another conversation would have used too."""
        return bool(self.values) and _FLOOR not in self.numbers

    def placeholder(self, category: str, value: str, restorable: bool = True) -> str:
        """The placeholder for `value`, issued now if it has none.

        Another spelling of the value behind `[EMAIL_1]` is `[EMAIL_1_2]`, so that a model can tell.
        """
        if not restorable:
            key = self._digest(value)
            return self._tokens.get(key) or self._issue(ONE_WAY + label_of(category), key)
        if token := self._tokens.get(value):
            return token
        # Dense records come here for every value, so the usual case makes no further call.
        label, numbers = label_of(category), self.numbers
        number = (numbers[label] if label in numbers else numbers.get(_FLOOR, 0)) + 1
        token = f"[{label}_{number}]"
        while token in self._reserved:
            token = f"[{label}_{(number := number + 1)}]"
        if label in PLAIN_SPELLING:
            first = self._first_spellings.setdefault(PLAIN_SPELLING[label](value), token)
            if (
                first is not token
                and kind_of(first) == label
                and may_be_one(self.values[first], value)
            ):
                numbers.setdefault(first[1:-1], 1)
                return self._issue(first[1:-1], value)
        numbers[label], self._tokens[value], self.values[token] = number, token, value
        return token

    def has_issued(self, token: str) -> bool:
        """Whether it stands for a value, or did until that was forgotten."""
        match = PLACEHOLDER.fullmatch(token)
        if match is None or token in self._reserved:
            return False
        # Unknown turns may have hidden any secret, but `[STEP_1]` was hardly a placeholder there.
        unknown = self.numbers.get(_FLOOR, 0) if match[1].startswith(ONE_WAY) else 0
        return int(match[2]) <= self.numbers.get(match[1], unknown)

    def reserve(self, tokens: Iterable[str]) -> None:
        """Never issue these: they arrived in the input, and must come back as they were typed."""
        self._reserved.update([token for token in set(tokens) if not self.has_issued(token)])

    def note_originals(self, tokens: Iterable[str]) -> None:
        """Note that a tool's own result held these, so that writing them back destroys nothing."""
        if new := set(tokens) - self.originals:
            new -= {*self._tokens.values(), *self.values, UPSTREAM_CREDENTIAL}
            self.originals |= new
            self._reserved |= new

    def restore(self, text: str, json_string: bool = False) -> str:
        """Put the values back, in one pass. Unknown and one-way placeholders stay."""

        def value(match: re.Match[str]) -> str:
            restored = self.values.get(match[0], match[0])
            return json.dumps(restored, ensure_ascii=False)[1:-1] if json_string else restored

        return PLACEHOLDER.sub(value, text) if self.values else text

    def skip(self, numbers: Mapping[str, int]) -> None:
        """Give out none of these numbers, which were used elsewhere."""
        own = self.numbers
        floor = max(numbers.get(_FLOOR, 0), own.get(_FLOOR, 0))
        for label in own.keys() | numbers.keys():
            is_spelling = f"[{label}]" in self.values
            own[label] = max(own.get(label, 0), numbers.get(label, 0), 0 if is_spelling else floor)

    def follow_unknown_history(self) -> None:
        """Go on after turns whose placeholders are lost."""
        if _FLOOR not in self.numbers:
            self.skip(high_numbers())

    def copy(self, skipping: Numbers | None = None) -> "Vault":
        """A vault of one's own to add to, which `absorb` can later take the additions from."""
        twin = Vault.__new__(Vault)
        twin.become(self, skipping)
        return twin

    def grew_from(self, earlier: "Vault") -> bool:
        """For two copies of one run's vault: whether this one began as `earlier` is now."""
        size = earlier._size()
        return self._size_when_copied == size and self._numbers_when_copied == earlier.numbers

    def become(self, other: "Vault", skipping: Numbers | None = None) -> None:
        """Be a fresh copy of `other`."""
        vars(self).update(
            {k: v.copy() if type(v) in (dict, set) else v for k, v in vars(other).items()}
        )
        if skipping:
            self.skip(skipping)
        self._numbers_when_copied, self._size_when_copied = self.numbers.copy(), self._size()

    def absorb(self, other: "Vault") -> Renames:
        """Add what `other` holds. No placeholder here changes its meaning.

        Those of `other` that cannot keep their numbers get new ones, which are returned.
        """
        entries, before = other._entries(), other._numbers_when_copied
        reserved, self._salt = other._reserved.copy(), self._salt or other._salt
        used = self.numbers.copy()
        self.skip(other.numbers.copy())
        taken = {*self._tokens.values(), *self.values}
        self._reserved |= reserved - taken
        self.originals |= other.originals - taken
        renames = Renames()
        for token, key in entries:
            if self._tokens.get(key) == token or self.values.get(token) == key:
                continue
            label, _, number = token[1:-1].rpartition("_")
            was_used = before.get(label, 0) < int(number) <= used.get(label, used.get(_FLOOR, 0))
            is_free = not (was_used or token in taken or token in self._reserved)
            # A further spelling follows its first.
            if is_free and f"[{label}]" not in renames:
                self._add(token, key)
            elif isinstance(key, str):
                renames[token] = self.placeholder(kind_of(token), key)
            else:
                renames[token] = self._tokens.get(key) or self._issue(label, key)
        self.urls.update(map(renames.apply, other.urls.copy()))
        return renames

    def join(self, earlier: "Vault") -> bool:
        """Take on the placeholders of earlier turns. False, with nothing done, if one means two things."""
        if (
            _FLOOR in earlier.numbers
            and self.starts_low
            and self.values.items() - earlier.values.items()
        ):
            return False
        trial, earlier = self.copy(), earlier.copy()
        renamed = trial.absorb(earlier)
        typed = earlier._reserved
        if not (renamed.keys().isdisjoint(earlier.values) and typed.isdisjoint(trial.values)):
            return False
        self.absorb(earlier)
        return True

    def to_json(self) -> dict[str, Any]:
        """A snapshot. It holds restorable values in clear, so store it as you would them."""
        entries = [
            {"token": token, "value": key, "restorable": True}
            if isinstance(key, str)
            else {"token": token, "value": key.hex(), "restorable": False}
            for token, key in self._entries()
        ]
        extra = {
            "salt": self._salt.hex(),
            "reserved": sorted(self._reserved),
            "floor": self.numbers.get(_FLOOR),
            "urls": sorted(self.urls),
            "originals": sorted(self.originals),
        }
        return {"version": _FORMAT_VERSION, "entries": entries} | {
            key: value for key, value in extra.items() if value
        }

    @classmethod
    def from_json(cls, snapshot: Mapping[str, Any] | str) -> "Vault":
        """Resume from `to_json`, numbering on from where it stopped."""
        vault = cls()
        try:
            vault._resume(json.loads(snapshot) if isinstance(snapshot, str) else snapshot)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise GuardError(
                "INTERNAL",
                "The vault snapshot is damaged, or comes from a newer Handrail.",
                "Pass what Vault.to_json() returned, or upgrade Handrail.",
            ) from None
        return vault

    def _resume(self, data: Mapping[str, Any]) -> None:
        if data.get("version", _FORMAT_VERSION) != _FORMAT_VERSION:
            raise ValueError
        self._salt = bytes.fromhex(data.get("salt", ""))
        self.numbers = {_FLOOR: int(data["floor"])} if data.get("floor") else {}
        self._reserved, self.urls = set(data.get("reserved", ())), set(data.get("urls", ()))
        self.originals = set(data.get("originals", ()))
        for entry in data["entries"]:
            token, key = entry["token"], entry["value"]
            ((label, number),) = PLACEHOLDER.findall(token)
            self.numbers[label] = max(self.numbers.get(label, 0), int(number))
            if not entry["restorable"]:
                key = bytes.fromhex(key) if "salt" in data else self._digest(key)
            self._add(token, key)
        self.skip({})

    def _issue(self, label: str, key: str | bytes) -> str:
        number = self.numbers.get(label, self.numbers.get(_FLOOR, 0)) + 1
        while (token := f"[{label}_{number}]") in self._reserved:
            number += 1
        self.numbers[label] = number
        self._add(token, key)
        return token

    def _add(self, token: str, key: str | bytes) -> None:
        self._tokens.setdefault(key, token)
        if isinstance(key, str):
            self.values[token] = key
            if spell := PLAIN_SPELLING.get(kind_of(token)):
                self._first_spellings.setdefault(spell(key), token)

    def _entries(self) -> list[tuple[str, str | bytes]]:
        hashed = [(token, key) for key, token in list(self._tokens.items()) if type(key) is bytes]
        return [*self.values.items(), *hashed]

    def _size(self) -> tuple[int, int, int, int, int, int]:
        # A vault only grows.
        return (
            len(self._tokens), len(self.values), len(self._reserved), len(self.originals),
            len(self.urls), self.numbers.get(_FLOOR, 0),
        )  # fmt: skip

    def _digest(self, value: str) -> bytes:
        self._salt = self._salt or os.urandom(16)
        return hashlib.blake2b(encode(value), digest_size=16, salt=self._salt).digest()


class OneWayVault(Vault):
    """For a model whose caller is unknown, so that nothing could be restored for the right person."""

    def placeholder(self, category: str, value: str, restorable: bool = True) -> str:
        return super().placeholder(category, value, False)


class VaultStore(Protocol):
    """Keeps each session's vault. Either method may be async."""

    def load(self, thread_id: str) -> Vault | Awaitable[Vault | None] | None:
        """The vault saved under `thread_id`, or None."""

    def save(self, thread_id: str, vault: Vault) -> Awaitable[None] | None:
        """Keep `vault` under `thread_id`, in place of any earlier one."""


class InMemoryVaultStore(VaultStore):
    """Keeps the most recently used vaults."""

    def __init__(self, capacity: int = 1000) -> None:
        self._vaults: BoundedCache[str, Vault] = BoundedCache(capacity)

    def load(self, thread_id: str) -> Vault | None:
        """The vault saved under `thread_id`, if it is still kept."""
        return self._vaults.get(thread_id)

    def save(self, thread_id: str, vault: Vault) -> None:
        """Keep `vault`, and forget the least recently used one if the store is full."""
        self._vaults.put(thread_id, vault)
