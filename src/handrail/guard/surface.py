"""What can be done through a guard and through a session alike."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from handrail.content.scanning import ScanResult
from handrail.content.types import Segment
from handrail.content.vault import Vault
from handrail.engine import operator
from handrail.engine.scope import Scope
from handrail.engine.text import Screening, TextStream
from handrail.engine.tool.call import Call, CallResult, Gate
from handrail.engine.tool.dispatch import (
    CallSpec,
    Dispatcher,
    afinish,
    afinish_together,
    finish,
    finish_together,
)
from handrail.engine.tool.reviewing import review
from handrail.errors import GuardError
from handrail.policy.content import Source, Stage
from handrail.steps import Steps, arun, run

Arguments = Mapping[str, Any] | None
Execute = Callable[[dict[str, Any]], Any]


class Surface:
    _gate: Gate
    _dispatcher: Dispatcher

    def _scope(self) -> Scope:
        raise NotImplementedError

    def scan(
        self, text: str, stage: Stage = "llm_request", *, source: Source | None = None,
        tool: str | None = None, vault: Vault | None = None, **fields: Any,
    ) -> ScanResult:  # fmt: skip
        """Run the content rules over `text`. A block is reported in `.action`, not raised."""
        scope, gate = self._scope(), self._gate
        ctx = gate.runtime.content_context(scope, stage, tool, fields)
        return run(gate.texts.scan(scope, ctx, Segment(text, source), vault))

    async def ascan(
        self, text: str, stage: Stage = "llm_request", *, source: Source | None = None,
        tool: str | None = None, vault: Vault | None = None, **fields: Any,
    ) -> ScanResult:  # fmt: skip
        scope, gate = self._scope(), self._gate
        ctx = gate.runtime.content_context(scope, stage, tool, fields)
        return await arun(gate.texts.scan(scope, ctx, Segment(text, source), vault))

    def stream(
        self, stage: Stage = "llm_response", *, source: Source | None = None,
        tool: str | None = None, vault: Vault | None = None, **fields: Any,
    ) -> TextStream:  # fmt: skip
        """Scan a text that arrives in chunks. What comes out equals `scan` of the whole."""
        scope, gate = self._scope(), self._gate
        return TextStream(
            gate.texts,
            scope,
            gate.runtime.content_context(scope, stage, tool, fields),
            source,
            vault,
        )

    def screen_tool(self, definition: Any) -> Screening:
        """Whether a tool's definition may be shown to a model."""
        return run(self._gate.texts.screen(self._scope(), definition))

    async def ascreen_tool(self, definition: Any) -> Screening:
        return await arun(self._gate.texts.screen(self._scope(), definition))

    def call(self, name: str, arguments: Arguments = None) -> Any:
        """Call a registered tool by name. A refusal raises `GuardDenied`."""
        return finish(self._dispatcher.named(self._scope(), name, arguments)).unwrap()

    async def acall(self, name: str, arguments: Arguments = None) -> Any:
        return (await afinish(self._dispatcher.named(self._scope(), name, arguments))).unwrap()

    def call_many(self, calls: Iterable[CallSpec]) -> list[CallResult]:
        """Every outcome, in order. Neighbouring reads run together."""
        batches = self._dispatcher.batches(self._scope(), calls)
        return [result for batch in batches for result in finish_together(batch)]

    async def acall_many(self, calls: Iterable[CallSpec]) -> list[CallResult]:
        batches = self._dispatcher.batches(self._scope(), calls)
        return [result for batch in batches for result in await afinish_together(batch)]

    def run(
        self, tool: Any, args: Arguments, execute: Execute, *,
        run_id: str | None = None, agent: str | None = None, upstream: str | None = None,
    ) -> CallResult:  # fmt: skip
        """Guard any call: `tool` is a name or a definition, and `execute(args)` runs if permitted."""
        return finish(
            self._dispatcher.described(
                self._scope_for(agent, run_id), tool, args, execute, upstream
            )
        )

    async def arun(
        self, tool: Any, args: Arguments, execute: Execute, *,
        run_id: str | None = None, agent: str | None = None, upstream: str | None = None,
    ) -> CallResult:  # fmt: skip
        scope = self._scope_for(agent, run_id)
        return await afinish(self._dispatcher.described(scope, tool, args, execute, upstream))

    def permit(
        self, tool: Any, args: Arguments, *, upstream: str | None = None, host_asks: bool = False
    ) -> CallResult:
        """Judge, count and log a call that somebody else will run, with the arguments in `.value`.

        It must not run unless `.ok` and not `.faked`. With `host_asks`, a call that needs an
        ordinary approval is `.ok` too, and the caller must ask if `.decision.effect` is `ask`.
        """
        return finish(self._handed_over(tool, args, upstream, host_asks))

    async def apermit(
        self, tool: Any, args: Arguments, *, upstream: str | None = None, host_asks: bool = False
    ) -> CallResult:
        return await afinish(self._handed_over(tool, args, upstream, host_asks))

    def review(self, tool: Any, args: Arguments, value: Any) -> Any:
        """What the model may see of a result that did not pass through `run`. The session notes it."""
        return run(review(self._handed_over(tool, args), value))

    async def areview(self, tool: Any, args: Arguments, value: Any) -> Any:
        return await arun(review(self._handed_over(tool, args), value))

    def trust(self, text: str) -> None:
        """Tell flow control that the user, or the system prompt, says this."""
        run(self._trust(text))

    async def atrust(self, text: str) -> None:
        await arun(self._trust(text))

    def _trust(self, text: str) -> Steps[None]:
        scope = self._scope()
        if scope.is_default or not isinstance(text, str):
            raise GuardError(
                "INVALID_ARGUMENTS",
                "Only text can be trusted, and only for one session.",
                "Pass a string, inside `with guard.new_session():`.",
            )
        if self._gate.flow:
            yield from self._gate.flow.trust(scope, text)

    def _handed_over(
        self, tool: Any, args: Arguments, upstream: str | None = None, host_asks: bool = False
    ) -> Call:
        call = self._dispatcher.described(self._scope(), tool, args, None, upstream)
        call.host_asks = host_asks
        return call

    def spend(self, usd: float, label: str, force: bool = False) -> None:
        """Count money spent elsewhere. Past a cap it raises, unless `force` says it is already gone."""
        run(operator.spend(self._gate.runtime, self._scope(), usd, label, force))

    def _scope_for(self, agent: str | None, run_id: str | None) -> Scope:
        scope = self._scope()
        if run_id is not None:
            return self._dispatcher.scope(agent or scope.id.agent, run_id)
        return (
            scope if agent in (None, scope.id.agent) else self._dispatcher.default_scope(str(agent))
        )
