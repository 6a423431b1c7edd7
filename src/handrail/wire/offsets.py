"""Keeps citations pointing at the right text after an edit."""

from typing import Any

from handrail.wire.slots import Json

_ANCHOR = 16


def shift_annotations(annotations: Any, old: str, new: str) -> list[Json]:
    """Those whose text was itself edited are dropped."""
    return [item for item in annotations if _shift(item.get("url_citation", item), old, new)]


def _shift(item: Json, old: str, new: str) -> bool:
    if "start_index" in item:
        start, end = item["start_index"], item["end_index"]
    elif "index" in item:
        start, end = max(item["index"] - _ANCHOR, 0), item["index"]
    else:
        return True
    cited = old[start:end]
    moved = -len(cited) if cited else 0
    for _ in range(old.count(cited, 0, start) + 1 if cited else 0):
        moved = new.find(cited, moved + len(cited))
        if moved < 0:
            return False
    for key in item.keys() & {"start_index", "end_index", "index"}:
        item[key] += moved - start
    return True


def follow_edit(holder: Any, old: str, new: str) -> None:
    """For a message or part whose text has just changed."""
    if isinstance(holder, dict) and isinstance(holder.get("annotations"), list):
        holder["annotations"] = shift_annotations(holder["annotations"], old, new)
