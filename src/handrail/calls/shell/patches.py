"""The files that a patch in Codex's `*** Begin Patch` format touches."""

import re

from handrail.detect import lazy

from .paths import note_file
from .report import Use
from .state import Call

_HEADER = lazy.pattern(r"^[ \t]*\*\*\* (Add File|Update File|Delete File|Move to):(.*)", re.M)


def patched_files(patch: str) -> list[tuple[str, Use]]:
    return [
        (path.strip(), "delete" if header == "Delete File" else "write")
        for header, path in _HEADER.findall(patch)
    ]


def inspect_apply_patch(call: Call) -> None:
    patch = call.args[0] if call.args else call.stdin.content
    if patch is None or not patch.is_known:
        call.scope.findings.is_opaque = True
        return
    for path, use in patched_files(patch.text):
        note_file(patch.with_text(path), use, call.scope)
