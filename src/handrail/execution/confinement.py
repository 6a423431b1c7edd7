"""Reaching a file inside a root without following a link.

`locate` works on names, which can change meaning at any moment. The guarantee comes from
`parent_directory`, which opens one name at a time relative to the directory already held.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from handrail.calls.action import Action
from handrail.execution.arguments import system_argument
from handrail.execution.errors import ExecutorRefusal

OPEN_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# A FIFO or terminal swapped in at the last moment must not block us or become our terminal.
OPEN_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


def locate(root: Path, action: Action) -> Path:
    """Where the `path` argument points, relative to `root`."""
    written = system_argument(action, "path")
    if written.endswith("/"):
        raise ExecutorRefusal("`path` names a directory.", "Name a file.")
    place = Path(os.path.realpath(action.context.working_directory))
    for name in Path(os.path.expanduser(written)).parts:
        place = place.parent if name == ".." else place / name
        if os.path.islink(place):
            place = _follow_towards_root(root, place)
    if root not in place.parents:
        raise _outside()
    if action.paths and str(place) not in action.paths:
        raise ExecutorRefusal(
            "`path` no longer leads to the file that the policy checked.", "Make the call again."
        )
    return place.relative_to(root)


@contextmanager
def parent_directory(root: Path, relative: Path) -> Iterator[int]:
    """A descriptor for the directory that holds `relative`."""
    directory = os.open(root, OPEN_DIRECTORY)
    try:
        for name in relative.parent.parts:
            try:
                child = os.open(name, OPEN_DIRECTORY, dir_fd=directory)
            except OSError:
                # Systems disagree on the error number that a link gives.
                if stat.S_ISLNK(os.lstat(name, dir_fd=directory).st_mode):
                    raise _symbolic_link() from None
                raise
            directory, previous = child, directory
            os.close(previous)
        yield directory
    finally:
        os.close(directory)


def require_plain_file(status: os.stat_result) -> None:
    """Refuse all but a regular file with one name: a second name could lie outside the root."""
    if stat.S_ISLNK(status.st_mode):
        raise _symbolic_link()
    if not stat.S_ISREG(status.st_mode):
        raise ExecutorRefusal(
            "`path` is a directory, FIFO, socket or device.", "Name a regular file."
        )
    if status.st_nlink > 1:
        raise ExecutorRefusal("`path` is a hard link.", "Use a file that has only one name.")


def _follow_towards_root(root: Path, link: Path) -> Path:
    # The root itself may be known by a linked name, as everything under /tmp is on macOS.
    if root in link.parents:
        raise _symbolic_link()
    target = Path(os.path.realpath(link))
    if not root.is_relative_to(target):
        raise _outside()
    return target


def _outside() -> ExecutorRefusal:
    return ExecutorRefusal("`path` is not inside the workspace.", "Name a file in the workspace.")


def _symbolic_link() -> ExecutorRefusal:
    return ExecutorRefusal("`path` goes through a symbolic link.", "Use the file's real path.")
