"""The kill switch and its three sources: the store, a variable and a file."""

import os
from pathlib import Path

import msgspec

from handrail.audit.entries import masked, timestamp
from handrail.calls.state import parse
from handrail.errors import STOP, GuardDenied
from handrail.private import make_private_folder

KILL_KEY = "kill"
_LONGEST_REASON = 200


class Kill(msgspec.Struct):
    source: str
    reason: str
    at: str

    @classmethod
    def of(cls, source: str, reason: str, when: float | None = None) -> "Kill":
        return cls(source, masked(reason.strip(), _LONGEST_REASON), timestamp(when))

    def refusal(self) -> GuardDenied:
        return GuardDenied(
            "KILLED",
            f"An operator has stopped all calls{f': {self.reason}' if self.reason else ''}.",
            STOP,
            details=msgspec.structs.asdict(self),
        )


class KillSwitch:
    def __init__(self, file: Path, variable: str) -> None:
        self.file, self.variable = file, variable
        self._name = str(file)

    def state(self, stored: bytes | None) -> Kill | None:
        if stored:
            return parse(stored, Kill)
        if os.environ.get(self.variable, "").strip().lower() not in ("", "0", "false"):
            return Kill.of("env", f"{self.variable} is set")
        if not os.access(self._name, os.F_OK):
            return None
        try:
            with self.file.open(encoding="utf-8-sig", errors="replace") as file:
                return Kill.of("file", file.readline(1000), os.fstat(file.fileno()).st_mtime)
        except OSError:
            return Kill.of("file", "")

    def write_file(self, reason: str) -> None:
        make_private_folder(self.file.parent)
        self.file.write_text(f"{reason}\n", encoding="utf-8", errors="replace")

    def clear(self) -> None:
        """The variable can be cleared for this process alone."""
        self.file.unlink(missing_ok=True)
        os.environ.pop(self.variable, None)
