"""Requests for approval and cut passages as the page shows them, and a person's decision on one."""

from typing import Any, Literal

import msgspec

from handrail.audit.entries import shown_name, timestamp
from handrail.audit.passages import for_a_person
from handrail.calls import approvals
from handrail.calls.approvals import Queue, Request
from handrail.calls.passages import StoredPassages
from handrail.engine.operator import Operator
from handrail.errors import GuardError
from handrail.steps import run

_LISTED = 100
_SUMMARY = ("id", "tool", "agent", "status", "reasons", "risk_score", "strong")


class Decision(msgspec.Struct, forbid_unknown_fields=True):
    decision: Literal["approve", "deny"]
    note: str | None = None
    scope: approvals.Scope = "once"
    minutes: int = 15
    edits: dict[str, str] = {}
    """Each value is JSON text, which a browser cannot round or reorder."""
    token: str | None = None


def listing(queue: Queue, is_decided: bool) -> dict[str, Any]:
    """Those that wait, oldest first; or the others, newest first."""
    found = (
        [r for r in reversed(queue.requests()) if r.status != "pending"]
        if is_decided
        else queue.pending()
    )
    summaries = [
        {"created_at": timestamp(r.created_at), **{name: getattr(r, name) for name in _SUMMARY}}
        for r in found[:_LISTED]
    ]
    return {"requests": summaries, "total": len(found)}


def details(request: Request) -> dict[str, Any]:
    return {
        **msgspec.structs.asdict(request),
        "arguments": _as_json_texts(request.arguments),
        "edits": _as_json_texts(request.edits or {}),
        "created_at": timestamp(request.created_at),
        "expires_at": timestamp(request.expires_at),
        "logged_agent": shown_name(request.agent),
        "logged_run": shown_name(request.run_id),
    }


def grants(queue: Queue) -> dict[str, Any]:
    found = sorted(queue.grants(), key=lambda grant: grant.expires_at)
    shown = [{**msgspec.structs.asdict(g), "expires_at": timestamp(g.expires_at)} for g in found]
    return {"grants": shown}


def passages(kept: StoredPassages) -> dict[str, Any]:
    found = kept.latest()
    return {"passages": [for_a_person(own) for own in found[:_LISTED]], "total": len(found)}


def decide(operator: Operator, request_id: str, by: str, given: Decision) -> Request:
    if given.decision == "deny":
        return run(operator.deny(request_id, by, given.note or None))
    edits = {name: _edit(name, text) for name, text in given.edits.items()}
    return run(
        operator.approve(
            request_id, by, given.note or None, given.scope, given.minutes, edits, given.token
        )
    )


def _as_json_texts(values: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        (name, msgspec.json.format(msgspec.json.encode(value)).decode())
        for name, value in values.items()
    ]


def _edit(name: str, text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        raise GuardError(
            "INVALID_ARGUMENTS",
            f"The new value of '{name}' is not JSON.",
            'Write a number as 90, and text in "double quotes".',
        ) from None
