"""A conversation's loop window, made from the tool calls and results that its requests show.

The gateway never sees a tool run, and one run may hold many conversations, so the run's own window
would take unrelated calls, or polls whose answers differ, for a loop.
"""

from collections.abc import Iterable

import msgspec

from handrail.calls.loops import loop_key, note_call, note_result, result_key
from handrail.calls.state import Run
from handrail.engine.runtime import Runtime
from handrail.wire.history import ProposedCall
from handrail.wire.slots import Json, Origin, Slot


class PastCall(msgspec.Struct, array_like=True):
    """Holds no argument or result, only their hashes."""

    tool: str
    id: str | None
    key: str
    method: str
    """All that the loop breaker asks of the arguments when it reads a result."""
    result: str | None = None


def past_call(runtime: Runtime, name: str, call_id: str | None, arguments: Json) -> PastCall:
    canonical = runtime.describe(name).roles.renamed(arguments)
    key = loop_key(runtime.key, name, canonical, runtime.policy.loop)
    return PastCall(name, call_id, key, str(canonical.get("method") or "")[:16])


def set_result(runtime: Runtime, call: PastCall, result: object) -> None:
    call.result = result_key(
        runtime.key, runtime.describe(call.tool), {"method": call.method}, result
    )


def calls_in_turn(runtime: Runtime, slots: Iterable[Slot], held: list[PastCall]) -> list[PastCall]:
    """Those since the user last spoke. `held` are from turns that the provider keeps."""
    parts: dict[Origin, list[Slot]] = {}
    for slot in slots:
        parts.setdefault(slot.origin, []).append(slot)
    calls = [msgspec.structs.replace(call) for call in held]
    for origin, own in parts.items():
        if origin.source == "user":
            calls = []
        elif origin.kind == "call" and origin.fresh:
            arguments = ProposedCall.of(own).arguments
            calls.append(past_call(runtime, origin.tool or "", origin.call_id, arguments))
            del calls[: -runtime.policy.loop.window]
        elif origin.kind == "result":
            # Gemini has a result answer to its tool's name.
            waiting = (c for c in calls if c.result is None and origin.call_id in (c.id, c.tool))
            if call := next(waiting, None):
                set_result(runtime, call, [slot.holder[slot.key] for slot in own])
    return calls


def window_of(runtime: Runtime, calls: list[PastCall]) -> Run:
    run = Run()
    for call in calls:
        tool = runtime.describe(call.tool)
        note_call(run, call.tool, call.key, tool.max_repeats, runtime.policy.loop)
        if call.result is not None:
            note_result(run, call.key, call.result, tool.kind != "read")
    return run
