"""A cut passage as the dashboard and the commands show it."""

from typing import Any

from handrail.audit.entries import masked, timestamp, valid_unicode
from handrail.calls.passages import KeptPassage
from handrail.content.masking import mask_secrets


def for_a_person(passage: KeptPassage) -> dict[str, Any]:
    """Its secrets are masked, as in a request for approval."""
    names = {key: getattr(passage, key) for key in ("tool", "file", "agent", "run_id")}
    return {
        "id": passage.id,
        "text": valid_unicode(mask_secrets(passage.text)),
        "is_whole": passage.is_whole,
        **{key: name and masked(name) for key, name in names.items()},
        "cut_at": timestamp(passage.cut_at),
        "released_by": passage.released_by and valid_unicode(passage.released_by),
    }
