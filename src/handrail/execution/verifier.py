"""Checking that a call changed only the files that it named."""

import hashlib
import os
from pathlib import Path
from typing import Any

from handrail.calls.action import Action
from handrail.execution.errors import VerificationError
from handrail.execution.settings import existing_root, positive_count
from handrail.execution.snapshot import Entry, Snapshot, take_snapshot


class WorkspaceVerifier:
    """A verifier that compares SHA-256 snapshots of `root` from before and after a call."""

    def __init__(
        self, root: str | os.PathLike[str], max_files: int = 1000, max_bytes: int = 10_000_000
    ) -> None:
        self.root = existing_root(root)
        self.max_files = positive_count("max_files", max_files)
        self.max_bytes = positive_count("max_bytes", max_bytes)

    def before(self, action: Action) -> Snapshot:
        """A snapshot of the workspace. A call that could not be verified is refused here."""
        in_workspace = any(Path(path).is_relative_to(self.root) for path in action.paths)
        if action.capability == "filesystem.write" and not in_workspace:
            raise VerificationError(
                "`path` is outside the workspace, so the write cannot be verified.",
                "Write to a file in the workspace.",
            )
        return take_snapshot(self.root, self.max_files, self.max_bytes)

    def after(self, action: Action, before: Snapshot, result: Any) -> None:
        """The check fails on a change beyond `action.paths`, or on a write that left no trace."""
        now = take_snapshot(self.root, self.max_files, self.max_bytes)
        named = [Path(path) for path in action.paths]
        unexpected = sum(
            not _may_change(action, named, path, before.get(path), now.get(path))
            for path in before.keys() | now.keys()
            if before.get(path) != now.get(path)
        )
        if unexpected:
            raise VerificationError(
                f"The call changed the workspace beyond writing or deleting `path` "
                f"(entries affected: {unexpected}).",
                "Inspect the workspace before going on: nothing was undone.",
            )
        if action.capability == "filesystem.write" and not any(
            _was_written(action, before.get(path), now.get(path)) for path in named
        ):
            raise VerificationError(
                "The tool returned without writing to `path`.",
                "Repair the tool, and do not rely on the file's content.",
            )


def _may_change(
    action: Action, named: list[Path], path: Path, old: Entry | None, new: Entry | None
) -> bool:
    if action.capability == "filesystem.read":
        return False
    if path in named:
        return True
    if new is None:
        # Deleting a directory takes its contents with it.
        return action.capability == "filesystem.delete" and any(map(path.is_relative_to, named))
    # Writing a file may need its parents made first.
    is_new_directory = old is None and new.sha256 is None
    return is_new_directory and any(path in target.parents for target in named)


def _was_written(action: Action, old: Entry | None, new: Entry | None) -> bool:
    if new is None:
        return False
    content = action.arguments.get("content")
    if isinstance(content, str):
        if new.sha256 == hashlib.sha256(content.encode(errors="surrogatepass")).digest():
            return True
        if new.sha256 is None:
            return False
    # Tools may append or reformat, so the file need not equal `content`.
    return old is None or (old.sha256, old.version) != (new.sha256, new.version)
