"""A loop window made from the tool calls and results that a request shows.

It is for a host that never sees a tool run. One run there may hold many conversations, so the run's
own window would take unrelated calls, or polls whose answers differ, for a loop.
"""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

import msgspec

from handrail.calls.loops import is_copy, loop_key, note_call, note_result, result_key
from handrail.calls.state import Run
from handrail.engine.model.held_history import PastCall
from handrail.engine.runtime import Runtime
from handrail.sealing import StateKey
from handrail.wire.history import ProposedCall
from handrail.wire.slots import Origin, Slot
from handrail.wire.tool_calls import ToolCall


class PastCalls:
    """The latest calls since the user last spoke. `held` are from turns that the provider keeps."""

    def __init__(self, runtime: Runtime, key: StateKey, held: Iterable[PastCall] = ()) -> None:
        self._describe, self._settings, self._key = runtime.describe, runtime.policy.loop, key
        self.calls = [msgspec.structs.replace(call) for call in held]

    def add(self, name: str, call_id: str | None, arguments: Mapping[str, Any]) -> PastCall:
        """Note a call, which may push out the oldest."""
        self.calls.append(call := self._next(name, call_id, arguments))
        del self.calls[: -self._settings.window * self._settings.max_read_repeats]
        return call

    def _next(self, name: str, call_id: str | None, arguments: Mapping[str, Any]) -> PastCall:
        tool = self._describe(name)
        canonical = tool.roles.renamed(dict(arguments))
        key = loop_key(self._key, name, canonical, self._settings)
        # The calls of one reply all come before their results.
        same_reply = takewhile(lambda call: call.result is None, reversed(self.calls))
        copies = sum(call.key == key for call in same_reply)
        method = str(canonical.get("method") or "")[:16]
        copy = is_copy(tool, canonical, copies, self._settings)
        return PastCall(name, call_id, key, method, is_copy=copy)

    def set_result(self, call: PastCall, result: object) -> None:
        """Note what a call returned."""
        tool = self._describe(call.tool)
        call.result = result_key(self._key, tool, {"method": call.method}, result)

    def read(self, slots: Iterable[Slot]) -> None:
        """Note the calls and results in a request."""
        parts: dict[Origin, list[Slot]] = {}
        for slot in slots:
            parts.setdefault(slot.origin, []).append(slot)
        for origin, own in parts.items():
            if origin.source == "user":
                self.calls.clear()
            elif origin.kind == "call" and origin.fresh:
                self.add(origin.tool or "", origin.call_id, ProposedCall.of(own).arguments)
            elif origin.kind == "result":
                waiting = (call for call in self.calls if call.result is None)
                # Gemini has a result answer to its tool's name.
                if call := next((c for c in waiting if origin.call_id in (c.id, c.tool)), None):
                    self.set_result(call, [slot.holder[slot.key] for slot in own])

    def window(self, upcoming: ToolCall | None = None) -> Run:
        """What to pass to `Conversation.permit` as the `loop_window` of the `upcoming` call."""
        run = Run()
        for call in self.calls:
            tool = self._describe(call.tool)
            note_call(run, call.tool, call.key, tool.max_repeats, self._settings, not call.is_copy)
            if call.result is not None:
                note_result(run, call.key, call.result, tool.kind != "read")
        own = upcoming and self._next(upcoming.name, None, upcoming.arguments)
        if own and own.is_copy and own.key in run.window:
            # It takes the place of the call that it copies.
            run.window.remove(own.key)
        return run
