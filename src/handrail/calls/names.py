"""Names of tools and arguments, whatever style they are written in."""

import re


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", name)]


def fold_name(name: str) -> str:
    """The same for `file_path`, `filePath` and `File-Path`."""
    return name.lower().replace("_", "").replace("-", "")


def own_words_of(tool: str) -> list[str]:
    """The words of a tool's name, without the server's in front: `mcp__mail__send` has one."""
    return words_of(tool.rpartition("__")[2])


def word_set(words: str) -> frozenset[str]:
    """For lists of words, which read best as text."""
    return frozenset(words.split())
