"""Appends to one chain from many threads and processes."""

import fcntl
import hashlib
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Protocol, runtime_checkable

from handrail.audit import files
from handrail.audit.chain import CHECKPOINT_LOST, Entry, Head, Verification, parse_line, seal
from handrail.audit.entries import timestamp
from handrail.audit.reading import Batch, StaleCursor, all_entries
from handrail.private import make_private_folder, reset_after_fork
from handrail.steps import WouldBlock

_SYNC_DELAY_S = 0.5
_sync = getattr(os, "fdatasync", os.fsync)


class AuditSink(Protocol):
    """Where entries go. If `append` raises, the call that it records is refused."""

    def append(self, entry: Entry, durable: bool) -> None:
        """Add `seq` and the hashes to `entry`. If `durable`, return only once it is on disk."""


@runtime_checkable
class QuickSink(Protocol):
    """A log that can often take an entry without waiting, and so on an event loop."""

    def try_append(self, entry: Entry) -> None:
        """Like `append`, but raises `WouldBlock` rather than wait for a lock or the disk."""


class MemoryLog:
    """Keeps the latest entries of a chain, and nothing on disk."""

    def __init__(self, key: bytes | None = None, capacity: int = 10_000) -> None:
        self._entries: deque[Entry] = deque(maxlen=capacity)
        self._head, self._key = Head(), key
        self._identity = os.urandom(8).hex()
        self._lock = threading.Lock()

    def append(self, entry: Entry, durable: bool = False) -> None:
        """Add `entry` to the chain. Nothing here is durable."""
        with self._lock:
            seal(entry, self._head, self._key)
            self._head = Head(entry["seq"], entry["hash"])
            self._entries.append(entry)

    try_append = append

    def entries(self) -> Iterator[Entry]:
        """The entries that are still kept, oldest first."""
        with self._lock:
            return iter(list(self._entries))

    def batches(self, after: str | None = None) -> Iterator[Batch]:
        """The entries that follow the cursor `after`, less any that were pushed out since."""
        identity, _, seq = (after or f"{self._identity}.0").partition(".")
        if identity != self._identity or not seq.isdecimal() or int(seq) > self._head.seq:
            raise StaleCursor
        with self._lock:
            head = self._head.seq
            entries = list(islice(reversed(self._entries), head - int(seq)))[::-1]
        if entries:
            yield Batch(entries, f"{identity}.{head}", len(entries))

    def size(self) -> int:
        """How many entries are kept."""
        return len(self._entries)


class FileLog:
    """A JSON Lines file, made on first use. The checkpoint file is also the lock between processes."""

    def __init__(
        self, path: str | os.PathLike[str], key: bytes | None = None, max_bytes: int | None = None
    ) -> None:
        self.path = Path(path).absolute()
        self._name = str(self.path)
        self._key, self._max_bytes = key, max_bytes
        self._descriptors: list[int] = []
        weakref.finalize(self, _close, self._descriptors)
        self.reset()
        reset_after_fork(self)

    def reset(self) -> None:
        """Forget the open files. A forked child would otherwise share its parent's file lock."""
        while self._descriptors:
            os.close(self._descriptors.pop())
        self._lock = threading.Lock()
        self._head = Head()
        self._seen = (0, 0)
        """The log's inode and size after our last append."""
        self._sync_is_due = False

    def append(self, entry: Entry, durable: bool = False) -> None:
        """Add `entry` to the chain. If `durable`, return only once it is on disk."""
        with self._lock:
            self._append(entry, wait=True)
            # A copy of the descriptor lets other threads append, or rotate, during the sync.
            descriptor = os.dup(self._descriptors[1]) if durable else None
        if descriptor is not None:
            try:
                _sync(descriptor)
            finally:
                os.close(descriptor)

    def try_append(self, entry: Entry) -> None:
        """Like `append`, but raises `WouldBlock` rather than wait for a lock or the disk."""
        if not self._lock.acquire(blocking=False):
            raise WouldBlock
        try:
            self._append(entry, wait=False)
        finally:
            self._lock.release()

    def entries(self) -> Iterator[Entry]:
        """Every entry, those in rotated files included, oldest first."""
        return all_entries(self)

    def batches(self, after: str | None = None) -> Iterator[Batch]:
        """The entries that follow the cursor `after`, or all of them."""
        return files.read_batches(self.path, after)

    def size(self) -> int:
        """The log's size in bytes, rotated files included."""
        return sum(path.stat().st_size for path in files.segments(self.path))

    def verify(self, on_progress: Callable[[int], object] | None = None) -> Verification:
        """Check the chain, its checkpoint and, if the log has a key, its signatures."""
        return files.verify_audit_file(self.path, self._key, on_progress)

    def _append(self, entry: Entry, wait: bool) -> None:
        lock = self._take_file_lock(wait)
        try:
            if self._position() != self._seen or self._is_full():
                if not wait:
                    raise WouldBlock
                self._catch_up()
            self._write(entry)
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)
        if not self._sync_is_due:
            self._sync_is_due = True
            timer = threading.Timer(_SYNC_DELAY_S, self._sync_now)
            timer.daemon = True
            timer.start()

    def _take_file_lock(self, wait: bool) -> int:
        while True:
            if not self._descriptors:
                if not wait:
                    raise WouldBlock
                make_private_folder(self.path.parent)
                self._descriptors.append(_open(files.checkpoint_path(self.path)))
            lock = self._descriptors[0]
            try:
                fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise WouldBlock from None
            if os.fstat(lock).st_nlink:
                return lock
            # Someone deleted it, and other writers now lock its successor.
            _close(self._descriptors)
            self._seen = (0, 0)

    def _position(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self._name)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size

    def _is_full(self) -> bool:
        return self._max_bytes is not None and self._seen[1] >= self._max_bytes

    def _catch_up(self) -> None:
        """Find the head after another writer, a crash or a rotation."""
        mark, is_lost = self._checkpoint()
        position = self._position()
        if position is None or position[0] != self._seen[0]:
            self._open_log()
        log = self._descriptors[1]
        status = os.fstat(log)
        last, torn = _tail(log, status.st_size)
        if files.head_of(parse_line(torn)):
            os.write(log, b"\n")
            last, torn = torn, b""
        elif torn:
            os.ftruncate(log, status.st_size - len(torn))
        if not last and (rotated := files.rotated_segments(self.path)):
            with rotated[max(rotated)].open("rb") as file:
                last = _tail(file.fileno(), os.fstat(file.fileno()).st_size)[0]
        logged = files.head_of(parse_line(last)) or Head()
        # Going on from a checkpoint that is ahead keeps a cut tail visible for good.
        self._head = mark if mark and mark.seq >= logged.seq else logged
        self._seen = status.st_ino, os.fstat(log).st_size
        if is_lost:
            self._record_loss()
        if self._is_full():
            self._rotate()
        if torn:
            note = {"bytes": len(torn), "line_hash": hashlib.sha256(torn).hexdigest()}
            self._write({"ts": timestamp(), "kind": "torn_line", **note})

    def _checkpoint(self) -> tuple[Head | None, bool]:
        """The head that the checkpoint claims, and whether it is missing or cannot be trusted."""
        lock = self._descriptors[0]
        stored = os.pread(lock, files.CHECKPOINT_BYTES, 0)
        if not stored and not any(path.stat().st_size for path in files.segments(self.path)):
            # On disk before the first entry, so that no crash leaves entries without a checkpoint.
            os.pwrite(lock, files.format_checkpoint(Head(), self._key), 0)
            _sync(lock)
            return Head(), False
        record = files.parse_checkpoint(stored)
        mark = files.head_of(record, "entries")
        return mark, not (files.is_authentic(record, mark, self._key) if self._key else mark)

    def _record_loss(self) -> None:
        """The next checkpoint would otherwise vouch for whatever is left of the log."""
        try:
            self._write({"ts": timestamp(), "kind": CHECKPOINT_LOST})
        except BaseException:
            # Makes the next append look again.
            self._seen = (0, 0)
            raise

    def _open_log(self) -> None:
        self._seen = (0, 0)
        if len(self._descriptors) > 1:
            _sync(self._descriptors[1])
            os.close(self._descriptors.pop())
        self._descriptors.append(_open(self.path, os.O_APPEND))
        # A new file is not on disk until its folder is.
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def _rotate(self) -> None:
        number = max(files.rotated_segments(self.path), default=0) + 1
        self.path.rename(self.path.with_stem(f"{self.path.stem}.{number:06}"))
        self._open_log()
        self._seen = os.fstat(self._descriptors[1]).st_ino, 0

    def _write(self, entry: Entry) -> None:
        lock, log = self._descriptors
        line = seal(entry, self._head, self._key)
        if os.write(log, line) < len(line):
            os.ftruncate(log, self._seen[1])
            raise OSError(28, "No space left on device")
        self._head = Head(entry["seq"], entry["hash"])
        self._seen = self._seen[0], self._seen[1] + len(line)
        os.pwrite(lock, files.format_checkpoint(self._head, self._key), 0)

    def _sync_now(self) -> None:
        with self._lock:
            self._sync_is_due = False
            copies = [os.dup(descriptor) for descriptor in self._descriptors]
        _close(copies)


def _open(path: Path, flags: int = 0) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | flags, 0o600)


def _close(descriptors: list[int]) -> None:
    """Sync and close, the log before the checkpoint that counts it."""
    while descriptors:
        descriptor = descriptors.pop()
        with suppress(OSError):
            _sync(descriptor)
        os.close(descriptor)


def _tail(descriptor: int, size: int) -> tuple[bytes, bytes]:
    """A file's last whole line, and whatever follows it."""
    length = 4096
    while True:
        data = os.pread(descriptor, min(length, size), max(size - length, 0))
        whole, _, rest = data.rpartition(b"\n")
        _, found, last = whole.rstrip().rpartition(b"\n")
        if found or length >= size:
            return last, rest
        length *= 8
