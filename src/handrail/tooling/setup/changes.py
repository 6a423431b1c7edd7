"""Writes planned files, keeps what they held, and puts it back."""

import os
import re
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from handrail.errors import GuardError, unreadable
from handrail.private import make_private_folder
from handrail.tooling.jsonc import Document, decode

T = TypeVar("T", bound=str | None)
# Isolated from the working directory, where a project's `json.py` would stand in for Python's.
LAUNCHER = (sys.executable, "-P", "-m", "handrail")
_BACKUPS = ".handrail/backups"


class _Change(msgspec.Struct):
    path: str
    before: str | None
    """The name of the copy of what it held, or None if it was made."""
    after: str
    new_folders: list[str]


class _Journal(msgspec.Struct):
    version: Literal[1]
    root: str
    changes: list[_Change]


class _EditedError(Exception):
    """Somebody has since changed the very part that was changed here."""


def read_text(path: Path) -> str | None:
    return decode(path.read_bytes(), str(path)) if path.exists() else None


class Plan:
    """Nothing is written until every file has been read and understood."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.texts: dict[Path, str] = {}
        self.notes: list[str] = []
        self.is_dry_run = self.needs_restart = False
        self._documents: dict[Path, tuple[Document, str]] = {}

    def document(self, path: Path) -> Document:
        # Two names for one file must not each get a copy to edit.
        real = path.resolve()
        if real not in self._documents:
            document = Document(read_text(path) or "", str(path))
            self._documents[real] = document, document.text
        return self._documents[real][0]

    def apply(self) -> list[Path]:
        """The files that changed."""
        documents = self._documents.values()
        edited = {Path(new.name): new.text for new, old in documents if new.text != old}
        texts = _differing(self.texts | edited)
        if not texts:
            return []
        folder = self.root / _BACKUPS
        make_private_folder(folder.parent)
        # The copies hold credentials, and an existing state folder may not be ignored by git.
        make_private_folder(folder)
        try:
            journal = _journal(self.root)
        except GuardError:
            journal = _Journal(1, str(self.root), [])
            (folder / "journal.json").rename(folder / f"{time.time_ns()}-journal.json")
            self.notes.append(f"The earlier backups in {folder} are kept, but --undo skips them.")
        for path, text in texts.items():
            stem = f"{time.time_ns()}-{path.name}"
            before = stem if path.exists() else None
            if before:
                shutil.copyfile(path, folder / before)
            (folder / f"{stem}.new").write_bytes(text.encode())
            missing = [str(parent) for parent in path.parents if not parent.exists()]
            journal.changes.append(_Change(str(path), before, f"{stem}.new", missing))
        _write(folder / "journal.json", msgspec.json.encode(journal).decode())
        for path, text in texts.items():
            _write(path, text)
        return list(texts)


def undo(root: Path, force: bool) -> list[str]:
    """Take back every run of `init` here, and say what was done."""
    folder, journal = root / _BACKUPS, _journal(root)
    texts: dict[Path, str | None] = {}
    notes: dict[Path, str] = {}
    for change in reversed(journal.changes):
        path = Path(change.path)
        now = texts[path] if path in texts else read_text(path)
        before = (
            decode((folder / change.before).read_bytes(), change.before) if change.before else None
        )
        after = decode((folder / change.after).read_bytes(), change.after)
        texts[path] = before
        notes.setdefault(path, f"Restored {path}.")
        if now in (before, after, None):
            texts[path] = None if now is None and not force else before
        elif force:
            copy = folder / f"{time.time_ns()}-{path.name}.edited"
            copy.write_bytes(str(now).encode())
            notes[path] = f"Restored {path}. Your edited copy is {copy}."
        elif path.suffix == ".json":
            texts[path] = _without_change(path, before or "", after, str(now))
            notes[path] = f"Took Handrail out of {path}, and kept your later edits."
        else:
            texts[path], notes[path] = now, f"Kept {path}, which you have edited."
    for path, text in _differing(texts).items():
        path.unlink() if text is None else _write(path, text)
    for path in (path for path, text in texts.items() if text is None):
        notes[path] = re.sub("^Restored", "Removed", notes[path])
    for change in reversed(journal.changes):
        for made in change.new_folders:
            with suppress(OSError):
                os.rmdir(made)
    _clear(folder, journal)
    return list(notes.values())


def _differing(texts: dict[Path, T]) -> dict[Path, T]:
    """Those that need writing. If one is read-only, none is written."""
    changed = {path: text for path, text in texts.items() if text != read_text(path)}
    for path in changed:
        real = path.resolve()
        for needed in (real, next(folder for folder in real.parents if folder.exists())):
            if needed.exists() and not (
                os.access(needed, os.W_OK) and needed.stat().st_mode & 0o222
            ):
                raise GuardError(
                    "INVALID_ARGUMENTS",
                    f"{needed} is read-only, so nothing was changed.",
                    "Make it writable, or leave that client out with --client.",
                )
    return changed


def _clear(folder: Path, journal: _Journal) -> None:
    """The copies may hold credentials. The audit log, if there is one, stays."""
    names = [name for change in journal.changes for name in (change.before, change.after) if name]
    for name in [*names, "journal.json"]:
        (folder / name).unlink(missing_ok=True)
    for emptied in (folder, folder.parent):
        with suppress(OSError):
            if os.listdir(emptied) == [".gitignore"]:
                shutil.rmtree(emptied)


def _without_change(path: Path, before: str, after: str, now: str) -> str:
    """Clients write to their own settings all the time, so only our part is taken back."""
    old, ours, document = (Document(text, str(path)) for text in (before, after, now))
    try:
        _revert(document, [], old.data, ours.data, document.data)
    except _EditedError:
        raise GuardError(
            "INVALID_ARGUMENTS",
            f"Handrail's own entry in {path} was edited after init, so nothing was undone.",
            "Add --force to restore the backup. The edited file is then kept beside it.",
        ) from None
    return document.text


def _revert(document: Document, keys: list[str], old: Any, ours: Any, now: Any) -> None:
    """None stands for a key that is absent."""
    if old in (ours, now) or (now is None and isinstance(ours, dict)):
        return
    if now == ours and keys:
        document.remove(keys) if old is None else document.put(keys, old)
    elif isinstance(ours, dict) and isinstance(now, dict):
        for key in (old or {}) | ours:
            _revert(document, [*keys, key], (old or {}).get(key), ours.get(key), now.get(key))
    elif isinstance(ours, list) and isinstance(now, list) and keys[0] == "hooks":
        added = [item for item in ours if item not in (old or [])]
        if any(item not in now for item in added):
            raise _EditedError
        for index in sorted(map(now.index, added), reverse=True):
            document.remove([*keys, index])
    else:
        raise _EditedError


def _journal(root: Path) -> _Journal:
    file = root / _BACKUPS / "journal.json"
    if not file.exists():
        return _Journal(1, str(root), [])
    with suppress(msgspec.DecodeError):
        journal = msgspec.json.decode(file.read_bytes(), type=_Journal)
        # One that came with a copy of the project names somebody else's files.
        if journal.root == str(root):
            return journal
    raise unreadable(
        f"{file} is damaged, or was written in another folder or by a newer Handrail.",
        "Restore what you need from the copies beside it, then delete it.",
    )


def _write(path: Path, text: str) -> None:
    """All at once, through any link, with the same permissions."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(0o600 if path.exists() else 0o666)
        draft.write_bytes(text.encode())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
