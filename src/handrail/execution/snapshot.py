"""Recording the state of every file and directory under a root."""

import hashlib
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from handrail.execution.confinement import OPEN_DIRECTORY, OPEN_FILE
from handrail.execution.errors import VerificationError, system_reason

_READ_BYTES = 65_536


@dataclass(frozen=True)
class Entry:
    """Two entries are equal when their type, permissions and content are."""

    mode: int
    sha256: bytes | None = None
    """None for a directory."""
    version: tuple[int, int] | None = field(default=None, compare=False)
    """Inode and modification time, which reveal a file rewritten with the same bytes."""


Snapshot = dict[Path, Entry]


def take_snapshot(root: Path, max_files: int, max_bytes: int) -> Snapshot:
    walk = _Walk(max_files, max_bytes)
    try:
        walk.add_directory(root, str(root), parent=None)
    except (OSError, RecursionError) as error:
        reason = system_reason(error) if isinstance(error, OSError) else "nested too deeply"
        raise VerificationError(
            f"The workspace could not be read: {reason}.",
            "Make all of it readable, and keep other programs from changing it during calls.",
        ) from None
    return walk.entries


class _Walk:
    def __init__(self, max_files: int, max_bytes: int) -> None:
        self.entries: Snapshot = {}
        self._files = _Budget(max_files, "files", "max_files")
        self._directories = _Budget(max_files, "directories", "max_files")
        self._bytes = _Budget(max_bytes, "bytes", "max_bytes")

    def add_directory(self, path: Path, name: str, parent: int | None) -> None:
        directory = os.open(name, OPEN_DIRECTORY, dir_fd=parent)
        try:
            self.entries[path] = Entry(os.fstat(directory).st_mode)
            with os.scandir(directory) as children:
                for child in children:
                    if child.is_dir(follow_symlinks=False):
                        self._directories.spend(1)
                        self.add_directory(path / child.name, child.name, directory)
                    else:
                        self._files.spend(1)
                        self.entries[path / child.name] = self._file_entry(child.name, directory)
        finally:
            os.close(directory)

    def _file_entry(self, name: str, directory: int) -> Entry:
        _require_unlinked_file(os.lstat(name, dir_fd=directory))
        descriptor = os.open(name, OPEN_FILE, dir_fd=directory)
        try:
            status = os.fstat(descriptor)
            _require_unlinked_file(status)
            digest = hashlib.sha256()
            while chunk := os.read(descriptor, _READ_BYTES):
                self._bytes.spend(len(chunk))
                digest.update(chunk)
        finally:
            os.close(descriptor)
        return Entry(status.st_mode, digest.digest(), (status.st_ino, status.st_mtime_ns))


@dataclass
class _Budget:
    limit: int
    unit: str
    setting: str
    spent: int = 0

    def spend(self, amount: int) -> None:
        self.spent += amount
        if self.spent > self.limit:
            raise VerificationError(
                f"The workspace holds more than {self.limit} {self.unit}.",
                f"Verify a smaller directory, or raise `{self.setting}`.",
            )


def _require_unlinked_file(status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
        raise VerificationError(
            "The workspace holds a link or a special file, through which changes could go unseen.",
            "Remove its symbolic links, hard links, FIFOs, sockets and devices.",
        )
