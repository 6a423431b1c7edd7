"""Names of tools and arguments, whatever style they are written in."""

import re


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", name)]


def fold_name(name: str) -> str:
    """The same for `file_path`, `filePath` and `File-Path`."""
    return name.lower().replace("_", "").replace("-", "")
