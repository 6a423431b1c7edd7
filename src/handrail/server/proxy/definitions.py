"""Hides personal data and secrets in what upstreams say of their tools, prompts and themselves."""

from typing import Any

from handrail.content.structured import Edit, edit_strings

_PROSE = frozenset("instructions title description default examples enum const".split())


def edit_prose(value: Any, edit: Edit) -> Any:
    """Names, patterns and numbers stay as they are, or a client could not use the definition."""

    def edit_some(text: str, label: str) -> str:
        return edit(text, label) if label in _PROSE and not text.isdigit() else text

    return edit_strings(value, edit_some)
