"""The one interface that every host talks to.

A method that may have to wait returns `Steps`, which `handrail.steps` runs sync or async.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace

from handrail.audit.entries import masked
from handrail.calls.decision import Decision
from handrail.calls.state import Counters, Rows, Run, RunId
from handrail.calls.tool import describe_tool
from handrail.content.passages import Lookalikes
from handrail.content.scanning import ScanResult
from handrail.content.types import Segment
from handrail.content.vault import Vault
from handrail.engine.local_run import LocalRun, enter, leave
from handrail.engine.model.held_history import Account, Held
from handrail.engine.screening import Screened, Screening, Treatment
from handrail.engine.services import Services
from handrail.engine.spending import count_spend
from handrail.engine.text_stream import TextStream
from handrail.engine.tool.call import Call, Result
from handrail.engine.tool.explaining import judge_alone
from handrail.engine.tool.guarded_call import GuardedCall, batches, run_all, run_together
from handrail.engine.tool.reviewing import review
from handrail.engine.tool.running import RUNNING, is_inside_tool
from handrail.errors import GuardError
from handrail.policy.content import Source, Stage
from handrail.steps import Steps

if TYPE_CHECKING:
    from handrail.engine.model.call import ModelCall
    from handrail.engine.model.options import ModelOptions
    from handrail.wire.routes import Route

__all__ = [
    "CallSpec",
    "Conversation",
    "Execute",
    "GuardedCall",
    "PastResult",
    "Result",
    "Screened",
    "Screening",
    "TextStream",
    "Treatment",
    "batches",
    "run_all",
    "run_together",
]
Execute = Callable[[dict[str, Any]], Any]
CallSpec = tuple[str, Mapping[str, Any]] | Mapping[str, Any]
"""A tool's name and arguments, as a pair or as a mapping with `name` and `arguments`."""
PastResult = tuple[str, Mapping[str, Any], Any]
"""A tool's name, its arguments and what it returned."""


class Conversation:
    """One run, as a host sees it. Inside `with`, the guard's calls join it."""

    def __init__(self, services: Services, run: LocalRun) -> None:
        self._services, self._run = services, run

    @property
    def id(self) -> RunId:
        """Its agent and run."""
        return self._run.id

    @property
    def is_session(self) -> bool:
        """Whether it is one user's, and so keeps placeholders and history from call to call."""
        return self._run.is_session

    @property
    def is_inside_tool(self) -> bool:
        """Whether this code runs inside one of its tools."""
        return is_inside_tool(self._run)

    @property
    def summary(self) -> dict[str, int]:
        """How many calls in this process were decided `allow`, `ask` and `deny`."""
        return dict(self._run.summary)

    # Tool calls

    def call(self, name: str, arguments: Any, instance: tuple[Any, ...] = ()) -> GuardedCall:
        """A call to a registered tool. `instance` holds a method's object."""
        return GuardedCall(self._registered_call(name, arguments, instance))

    def calls(self, specs: Iterable[CallSpec]) -> list[GuardedCall]:
        """Calls to registered tools that were asked for together."""
        made, calls = Counter[str](), []
        for name, arguments in map(_name_and_arguments, specs):
            call, spelling = self._registered_call(name, arguments), _spelling(name, arguments)
            call.earlier_copies = made[spelling]
            made[spelling] += 1
            calls.append(GuardedCall(call))
        return calls

    def host_call(
        self, tool: Any, arguments: Any, execute: Execute, *, upstream: str | None = None,
        for_model: bool = False, has_paused: bool = False, is_resumed: bool = False,
    ) -> GuardedCall:  # fmt: skip
        """A call that `execute` runs. `tool` is a name, a definition or a `Tool`.

        With `for_model`, personal data in its result is hidden. One that `has_paused` runs only if it
        is approved, and one that `is_resumed` was approved and counted before its tool paused.
        """
        call = self._call(tool, arguments)
        call.execute, call.upstream = execute, upstream
        call.for_model, call.is_resumed = for_model, is_resumed
        if has_paused:
            call.tool = replace(call.tool, needs_approval=True)
        return GuardedCall(call)

    def permit(
        self, tool: Any, arguments: Any, *, upstream: str | None = None, host_asks: bool = False,
        loop_window: Run | None = None, can_edit: bool = True, lookalikes: Lookalikes = (),
    ) -> GuardedCall:  # fmt: skip
        """A call that somebody else will run, if its result's `may_run` is true."""
        call = self._call(tool, arguments)
        call.runs_elsewhere, call.upstream, call.lookalikes = True, upstream, lookalikes
        call.host_asks, call.loop_window, call.can_edit = host_asks, loop_window, can_edit
        return GuardedCall(call)

    def review(
        self, tool: Any, arguments: Any, value: Any, *, for_model: bool = False,
        upstream: str | None = None,
    ) -> Steps[Result]:  # fmt: skip
        """What the model may see of a result that did not pass through a call. The run notes it."""
        call = replace(self._call(tool, arguments), for_model=for_model, upstream=upstream)
        return review(call, value)

    def explain(self, name: str, arguments: Mapping[str, Any]) -> Decision:
        """What the policy would decide for a capability or a tool's name. Nothing runs or counts."""
        policy, call = self._services.runtime.policy, self._call(name, arguments)
        is_capability = name in policy.known_capabilities
        if is_capability and not call.registered:
            call.tool = describe_tool(name, policy, given={"capability": name})
        return judge_alone(call, Run(), by_name=not is_capability)[0]

    # Text

    def scan(
        self, text: str, stage: Stage = "llm_request", source: Source | None = None,
        tool: str | None = None, vault: Vault | None = None, fields: Mapping[str, Any] | None = None,
    ) -> Steps[ScanResult]:  # fmt: skip
        """The content rules over one text, with this run's placeholders unless `vault` is given."""
        ctx = self._services.runtime.content_context(self._run, stage, tool, fields)
        result = yield from self._services.screener.scan(
            self._run, ctx, Segment(text, source), vault
        )
        if stage == "tool_result" and self._services.flow:
            yield from self._services.flow.note_findings(self._run, result.verdict.firings)
        return result

    def stream(
        self,
        stage: Stage,
        source: Source | None,
        tool: str | None,
        vault: Vault | None,
        fields: Mapping[str, Any],
    ) -> TextStream:
        """Like `scan`, for a text that arrives in chunks."""
        ctx = self._services.runtime.content_context(self._run, stage, tool, fields)
        return TextStream(self._services.screener, self._run, ctx, source, vault)

    def screen(self, value: Any, stage: Stage, tool: str, how: Treatment) -> Steps[Screened]:
        """The content rules over a structured value that is no call's own result."""
        services, run = self._services, self._run
        ctx = services.runtime.content_context(run, stage, tool)
        screened = yield from services.screener.screen(
            run, ctx, value, (yield from self.vault()), how
        )
        if screened.report:
            yield from services.screener.conclude(run, screened.report)
        if stage == "tool_result" and services.flow:
            yield from services.flow.note_findings(run, screened.firings)
        return screened

    def screen_tool(self, definition: Any) -> Steps[Screening]:
        """Whether a tool's definition may be shown to a model."""
        return self._services.screener.screen_tool(self._run, definition)

    def vault(self) -> Steps[Vault]:
        """Its placeholders as they are now, to restore with."""
        return self._services.vaults.load(self._run)

    # What the agent has been told and shown

    def note_history(
        self,
        said: Sequence[str] = (),
        results: Iterable[PastResult] = (),
        system: Collection[str] = (),
    ) -> Steps[None]:
        """Tell flow control what the user and the system said, and what tools returned.

        `system` has those of the texts in `said` that are the system's.
        """
        flow, describe = self._services.flow, self._services.describe
        if flow and self._run.kind != "shared":
            seen = [
                flow.seen(describe(tool), arguments, value) for tool, arguments, value in results
            ]
            yield from flow.note_history(self._run, said, system, seen)

    def trust(self, text: str) -> Steps[None]:
        """Note one text that the user, or the system prompt, says. It begins a new turn."""
        if not (self.is_session and isinstance(text, str)):
            raise GuardError(
                "INVALID_ARGUMENTS",
                "Only text can be trusted, and only for one session.",
                "Pass a string, inside `with guard.new_session():`.",
            )
        yield from self.note_history([text])
        runtime = self._services.runtime
        if runtime.breaks_loops and (yield from runtime.read(self.id.load)).window:
            yield from self._set(window=[], repeats={}, results={})

    @property
    def has_history(self) -> bool:
        """Whether this process has seen anything of the conversation."""
        return bool(self._run.unstored or self._run.recent)

    @property
    def has_unstored_history(self) -> bool:
        return self.is_session and bool(self._run.unstored)

    def store_history(self) -> Steps[None]:
        """Store now what flow control would otherwise store when a call first needs it."""
        if self._services.flow:
            yield from self._services.flow.catch_up(self._run)

    def forget_texts(self) -> None:
        """Free the recent results, which serve only to show an approver an excerpt."""
        self._run.forget_recent()

    # Model calls

    def model_call(self, route: "Route", options: "ModelOptions") -> "ModelCall":
        """A call to a model, which the host sends once it is guarded and on record."""
        return _model_call()(self._services, self._run, route, options)

    def check_clearance(self) -> Steps[None]:
        """For a request that passes unread. It is refused while the kill switch is on."""
        (yield from self._services.runtime.clearance(self.id.agent)).check()

    def check_owner(self, ids: Sequence[str]) -> Steps[Held]:
        """Where agents share a provider's account: refuses if a file or cache is another agent's."""
        account = Account(self.id.agent, is_shared=True)
        return self._services.runtime.read(lambda rows: account.recall(rows, ids))

    def claim(self, stored_id: str) -> Steps[None]:
        """Likewise: make a new file or cache this agent's."""
        account = Account(self.id.agent, is_shared=True)
        return self._services.runtime.write(lambda rows: account.claim(rows, stored_id))

    def loop_window(self, results: Sequence[PastResult]) -> Steps[Run]:
        """For `permit`, from a caller's own account of the calls before."""
        from handrail.engine.model.past_calls import PastCalls

        runtime = self._services.runtime
        past = PastCalls(runtime, (yield from runtime.unlock()))
        for tool, arguments, value in results[-runtime.policy.loop.window :]:
            past.set_result(past.add(tool, None, arguments), value)
        return past.window()

    # The run's state

    def spend(self, usd: float, label: str, force: bool = False) -> Steps[None]:
        """Count money that was spent elsewhere."""
        services, running = self._services, RUNNING.get()
        vault = (yield from services.vaults.load(self._run)) if self._run.is_session else None
        masker = services.screener.masker(None, vault)
        if running and isinstance(running.call, Call):
            masker.note_arguments(running.call.given)
        yield from count_spend(services.runtime, self.id, usd, label, force, masker)

    def counters(self) -> Steps[Counters]:
        """What the run has used of its caps."""
        return (yield from self._services.runtime.read(self.id.load)).counters

    def cancel(self) -> Steps[None]:
        """Refuse its later tool calls."""
        return self._change("cancel", cancelled=True)

    def resume(self) -> Steps[None]:
        """Lift a cancellation, a halt, and the ban on outbound calls that follows a leaked secret."""
        return self._change("resume_session", cancelled=False, halted=None, saw_secret=False)

    def start_afresh(self) -> Steps[None]:
        """Reset its caps and loop window after a pause. Its taint stays, as the model's history does."""
        return self._change("idle_reset", counters={}, window=[], repeats={}, results={}, denials=0)

    def __enter__(self) -> Self:
        enter(self._services, self._run)
        return self

    def __exit__(self, *_: Any) -> None:
        leave(self._run)

    def _call(self, tool: Any, arguments: Any) -> Call:
        services = self._services
        registered = services.registry.get(tool) if isinstance(tool, str) else None
        given = {} if arguments is None else arguments
        return Call(services, self._run, services.describe(tool), given, registered)

    def _registered_call(self, name: str, arguments: Any, instance: tuple[Any, ...] = ()) -> Call:
        services = self._services
        registered = services.registry.get(name) if isinstance(name, str) else None
        if registered and registered.signature.takes_self and not instance:
            cause = f"'{name}' is a method, and this call has no object."
            raise GuardError("INTERNAL", cause, "Register `obj.method` instead.")
        tool = registered.tool if registered else services.runtime.describe(masked(str(name), 128))
        given = {} if arguments is None else arguments
        return Call(services, self._run, tool, given, registered, instance=instance)

    def _set(self, **fields: Any) -> Steps[None]:
        def work(rows: Rows) -> None:
            self.id.save(rows, replace(self.id.load(rows), **fields), time.time())

        return self._services.runtime.write(work)

    def _change(self, act: str, **fields: Any) -> Steps[None]:
        yield from self._set(**fields)
        yield from self._services.operator.note(act, self.id.agent, self.id.run)


def _name_and_arguments(spec: Any) -> tuple[str, Any]:
    if isinstance(spec, Mapping) and "name" in spec:
        return spec["name"], spec.get("arguments")
    if isinstance(spec, tuple | list) and len(spec) == 2:
        return spec[0], spec[1]
    raise GuardError(
        "INVALID_ARGUMENTS",
        "One of the calls does not give a tool's name and arguments, so none was run.",
        "Give each as (name, arguments), or as a mapping with `name` and `arguments`.",
    )


def _spelling(name: Any, arguments: Any) -> str:
    try:
        return repr((name, arguments))
    except (ValueError, RecursionError):
        # The call will be refused for its arguments.
        return ""


@cache
def _model_call() -> "type[ModelCall]":
    """Loaded on first use, since a guard of tools alone needs no provider's format."""
    from handrail.engine.model.call import ModelCall

    return ModelCall
