"""The loop itself, written once: it yields events, and what it waits for."""

from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

import msgspec

from handrail.engine.conversation import Conversation, batches
from handrail.errors import GuardDenied, denied
from handrail.integrations.loop import tools
from handrail.integrations.loop.answers import Answer
from handrail.integrations.loop.events import (
    ApprovalRequested,
    Cancelled,
    Elicitation,
    Event,
    ToolCall,
    ToolResult,
)
from handrail.steps import Blocking, Steps, arun, run, settle
from handrail.wire.chat import Chat
from handrail.wire.history import History

Message = dict[str, Any]
Checkpoint = Callable[[str, Callable[[], Any]], Any]
Loop = Generator[Any, Any, Any]
"""Like `Steps`, but it also yields events."""

_NOT_RUN = denied("The call was not run.", "Do not assume that it was.", "CANCELLED").to_dict()
_STOPS = {"KILLED": Cancelled("killed"), "CANCELLED": Cancelled()}


def next_event(loop: Loop) -> Steps[Event | None]:
    try:
        item = next(loop)
        while not isinstance(item, Event):
            try:
                outcome = yield item
            except BaseException as error:
                item = loop.throw(error)
            else:
                item = loop.send(outcome)
    except StopIteration:
        return None
    return item


class Agent(msgspec.Struct):
    conversation: Conversation
    client: Any
    messages: list[Message]
    request: dict[str, Any]
    max_steps: int
    approver: str
    checkpoint: Checkpoint | None
    cancelled: Callable[[], Any] | None
    parent_id: str | None
    has_asked_model: bool = False

    def loop(self) -> Loop:
        self._close_abandoned_calls()
        for step in range(self.max_steps + 1):
            if not (yield from self._answer_calls()):
                return
            if step == self.max_steps:
                yield Cancelled("step_limit")
                return
            if (yield from self._is_cancelled()):
                yield Cancelled()
                return
            try:
                self.messages.append((yield from self._kept("model", self._ask_model)))
            except GuardDenied as refusal:
                if refusal.code not in _STOPS:
                    raise
                yield _STOPS[refusal.code]
                return
            if not self.messages[-1].get("tool_calls"):
                return

    def _ask_model(self) -> Loop:
        def begin() -> Any:
            with self.conversation:
                return self.client.chat.completions.create(
                    messages=self.messages, stream=True, **self.request
                )

        async def abegin() -> Any:
            pending = begin()
            with self.conversation:
                return await pending

        self.has_asked_model = True
        answer, stream = Answer(), (yield Blocking(begin, twin=abegin))
        try:
            while chunk := (
                yield Blocking(lambda: next(stream, None), twin=lambda: anext(stream, None))
            ):
                yield from answer.add(chunk)
        except BaseException:
            yield from settle(stream.close())
            raise
        return answer.message

    def _answer_calls(self) -> Loop:
        """Run the calls that the conversation ends with. False if the loop must end here."""
        waiting = self._unanswered(len(self.messages))
        if waiting and not self.has_asked_model:
            # After a pause or a replay, no model call in this process has read these messages.
            history = History()
            history.add(Chat().request_slots({"messages": self.messages}))
            yield from self.conversation.note_history(
                history.said or [""], history.results(), history.system
            )
        for calls in batches(
            self.conversation.calls((asked.name, asked.arguments) for asked in waiting)
        ):
            batch = [(waiting.pop(0), call) for call in calls]
            stop = Cancelled() if (yield from self._is_cancelled()) else None
            if not stop:
                yield from (asked for asked, _ in batch)
                events = yield from self._run(batch)
                yield from events
                stop = next(filter(None, map(_stop_for, events)), None)
                if not stop and any(
                    isinstance(event, ApprovalRequested | Elicitation) for event in events
                ):
                    return False
            if stop:
                self.messages += [
                    tools.tool_message(a.id, _NOT_RUN) for a in self._unanswered(len(self.messages))
                ]
                yield stop
                return False
        return True

    def _run(self, batch: tools.Batch) -> Loop:
        """Results join the messages before any is yielded, so a reader who stops loses none."""

        def work() -> Loop:
            return msgspec.to_builtins((yield from tools.run_batch(batch, self.approver)))

        events = msgspec.convert((yield from self._kept("tools", work)), list[Event])
        own = [event for event in events[-len(batch) :] if isinstance(event, ToolResult)]
        self.messages += [tools.tool_message(result.id, result.value) for result in own]
        return events

    def _is_cancelled(self) -> Loop:
        if (cancelled := self.cancelled) is None:
            return False

        def ask() -> Loop:
            return bool((yield from settle(cancelled())))

        return (yield from self._kept("cancelled", ask))

    def _kept(self, what: str, work: Callable[[], Loop]) -> Loop:
        """Whatever could differ on a replay goes through the checkpoint, as JSON values."""
        if (checkpoint := self.checkpoint) is None:
            return (yield from work())

        def recorded() -> Steps[dict[str, Any]]:
            record: dict[str, Any] = {"events": []}

            def whole() -> Loop:
                record["value"] = yield from work()

            loop = whole()
            while event := (yield from next_event(loop)):
                record["events"].append(msgspec.to_builtins(event))
            return record

        name = f"{what}-{len(self.messages)}"
        record = yield Blocking(
            lambda: checkpoint(name, lambda: run(recorded())),
            twin=lambda: checkpoint(name, lambda: arun(recorded())),
        )
        yield from msgspec.convert(record["events"], list[Event])
        return record["value"]

    def _unanswered(self, end: int) -> list[ToolCall]:
        """Those of the message before `end`, leaving aside the results that follow it."""
        answered = set()
        while end and self.messages[end - 1].get("role") == "tool":
            end -= 1
            answered.add(self.messages[end].get("tool_call_id"))
        calls = self.messages[end - 1].get("tool_calls") if end else None
        return [
            ToolCall(
                c["id"], c["function"]["name"], _parsed(c["function"]["arguments"]), self.parent_id
            )
            for c in calls or ()
            if c["id"] not in answered
        ]

    def _close_abandoned_calls(self) -> None:
        """The user went on instead of approving, and providers refuse a call that has no result."""
        for index in reversed(range(len(self.messages))):
            if self.messages[index].get("role") != "tool":
                self.messages[index:index] = [
                    tools.tool_message(a.id, _NOT_RUN) for a in self._unanswered(index)
                ]


def _stop_for(event: Event) -> Cancelled | None:
    if isinstance(event, ToolResult) and event.outcome in ("halted", "cancelled"):
        return _STOPS.get(event.value["code"])
    return None


def _parsed(arguments: str) -> Any:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(arguments or "{}")
    # The guard refuses it, and tells the model why.
    return arguments
