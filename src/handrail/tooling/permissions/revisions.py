"""Files as git has them at a revision, or as they are in the working tree."""

import os
import posixpath
import subprocess
from pathlib import Path

from handrail.errors import GuardError, unreadable

_LINK_MODE = b"120000"
_MOST_LINKS = 8


def _git(*words: str, folder: Path | None = None) -> bytes | None:
    done = subprocess.run(["git", *words], capture_output=True, cwd=folder, check=False)
    return None if done.returncode else done.stdout


def _commit(ref: str) -> str | None:
    found = _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    return found.decode().strip() if found else None


def _unknown(ref: str) -> GuardError:
    return GuardError(
        "INVALID_ARGUMENTS",
        f"git cannot read the revision '{ref}' here.",
        "Run this in a repository, and fetch that revision or name another with --base or --head.",
    )


def base_commit(base: str | None, head: str | None) -> str:
    """Where `head` left `base`, so that what has since landed on `base` is not laid at its door."""
    usual = ("main", "master", "origin/main", "origin/master", f"{head or 'HEAD'}~1")
    commit = next(filter(None, map(_commit, [base] if base else usual)), None)
    if commit is None:
        raise _unknown(base or "main")
    fork = _git("merge-base", commit, _commit(head or "HEAD") or commit)
    # A shallow clone may lack the fork, and so does a head that is behind its base.
    is_behind = head and fork and fork.decode().strip() == _commit(head)
    return fork.decode().strip() if fork and not is_behind else commit


class Revision:
    """With no `ref`, the working tree, less what git ignores."""

    def __init__(self, ref: str | None) -> None:
        self._commit = ref and _commit(ref)
        top = _git("rev-parse", "--show-toplevel")
        if top is None or (ref and not self._commit):
            raise _unknown(ref or "HEAD")
        self.top = Path(os.fsdecode(top.removesuffix(b"\n")))
        self._links: set[str] = set()
        if self._commit:
            rows = [row.split(b"\t", 1) for row in self._rows("ls-tree", "-rz", self._commit)]
            self._links = {os.fsdecode(name) for info, name in rows if info.startswith(_LINK_MODE)}
            self.files = {os.fsdecode(name) for _, name in rows}
        else:
            names = self._rows("ls-files", "-z", "--cached", "--others", "--exclude-standard")
            self.files = set(map(os.fsdecode, names))

    def _rows(self, *words: str) -> list[bytes]:
        listed = _git(*words, folder=self.top)
        if listed is None:
            raise _unknown(self._commit or "HEAD")
        return listed.split(b"\0")[:-1]

    def read(self, name: str, links: int = 0) -> bytes | None:
        """None if there is no such file. Links are followed inside the repository."""
        path = self.top / name
        if name not in self.files or not (self._commit or os.path.lexists(path)):
            return None
        if self._commit:
            data = _git("cat-file", "blob", f"{self._commit}:{name}", folder=self.top)
        else:
            data = os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()
        if data and (name in self._links if self._commit else path.is_symlink()):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), os.fsdecode(data)))
            data = self.read(target, links + 1) if links < _MOST_LINKS else None
        if data is None:
            raise unreadable(f"{name} is not a file in the repository.", "Make it a plain file.")
        return data
