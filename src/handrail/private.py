"""Files that belong to one user, and handles that belong to one process."""

import os
import weakref
from pathlib import Path
from typing import Protocol


class Resettable(Protocol):
    def reset(self) -> None: ...


_holders: "weakref.WeakSet[Resettable]" = weakref.WeakSet()


def reset_after_fork(holder: Resettable) -> None:
    """Have a forked child call `holder.reset()`."""
    _holders.add(holder)


def _reset_all() -> None:
    for holder in list(_holders):
        holder.reset()


os.register_at_fork(after_in_child=_reset_all)


def make_private_folder(folder: Path) -> None:
    """Make it, if it is new, closed to other users and hidden from git."""
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
