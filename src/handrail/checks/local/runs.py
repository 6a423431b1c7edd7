"""Long runs of certain bytes, found without a Python step for the short ones."""

import re
from collections.abc import Iterator


class Runs:
    """Unbroken runs of at least `shortest` bytes of the class `member`."""

    def __init__(self, member: bytes, shortest: int) -> None:
        self._table = bytes(bool(re.match(member, bytes([byte]))) for byte in range(256))
        self._opening = b"\1" * shortest

    def __call__(self, data: bytes) -> Iterator[tuple[int, int]]:
        flags, end = data.translate(self._table) + b"\0", 0
        while (start := flags.find(self._opening, end)) >= 0:
            end = flags.find(0, start)
            yield start, end
