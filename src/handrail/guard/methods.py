"""What can be done through a guard and through a session alike."""

from collections.abc import Iterable, Mapping
from typing import Any

from handrail.content.scanning import ScanResult
from handrail.content.vault import Vault
from handrail.engine.conversation import (
    CallSpec,
    Conversation,
    Execute,
    Screening,
    TextStream,
    run_all,
)
from handrail.engine.core import Engine
from handrail.engine.outcomes import CallResult
from handrail.policy.content import Source, Stage
from handrail.steps import arun, run

Arguments = Mapping[str, Any] | None


class ConversationMethods:
    """A session's methods act on that session, and a guard's on the session that is current."""

    engine: Engine
    """For Handrail's own adapters and servers."""

    @property
    def conversation(self) -> Conversation:
        """The engine's side of the session that these methods act on."""
        return self.engine.current()

    def scan(
        self, text: str, stage: Stage = "llm_request", *, source: Source | None = None,
        tool: str | None = None, vault: Vault | None = None, **fields: Any,
    ) -> ScanResult:  # fmt: skip
        """Run the content rules over `text`. A block is reported in `.action`, not raised."""
        return run(self.conversation.scan(text, stage, source, tool, vault, fields))

    async def ascan(
        self, text: str, stage: Stage = "llm_request", *, source: Source | None = None,
        tool: str | None = None, vault: Vault | None = None, **fields: Any,
    ) -> ScanResult:  # fmt: skip
        """The async form of `scan`."""
        return await arun(self.conversation.scan(text, stage, source, tool, vault, fields))

    def stream(
        self, stage: Stage = "llm_response", *, source: Source | None = None,
        tool: str | None = None, vault: Vault | None = None, **fields: Any,
    ) -> TextStream:  # fmt: skip
        """Scan a text that arrives in chunks. What comes out equals `scan` of the whole."""
        return self.conversation.stream(stage, source, tool, vault, fields)

    def screen_tool(self, definition: Any) -> Screening:
        """Say whether a tool's definition may be shown to a model."""
        return run(self.conversation.screen_tool(definition))

    async def ascreen_tool(self, definition: Any) -> Screening:
        """The async form of `screen_tool`."""
        return await arun(self.conversation.screen_tool(definition))

    def call(self, name: str, arguments: Arguments = None) -> Any:
        """Call a registered tool by name. A refusal raises `GuardDenied`."""
        return self.conversation.call(name, arguments).finish().unwrap()

    async def acall(self, name: str, arguments: Arguments = None) -> Any:
        """The async form of `call`."""
        return (await self.conversation.call(name, arguments).afinish()).unwrap()

    def call_many(self, calls: Iterable[CallSpec]) -> list[CallResult]:
        """Call registered tools, and return every outcome in order. Neighbouring reads run together."""
        return run(run_all(self.conversation.calls(calls), is_async=False))

    async def acall_many(self, calls: Iterable[CallSpec]) -> list[CallResult]:
        """The async form of `call_many`."""
        return await arun(run_all(self.conversation.calls(calls), is_async=True))

    def run(
        self, tool: Any, args: Arguments, execute: Execute, *,
        run_id: str | None = None, agent: str | None = None, upstream: str | None = None,
    ) -> CallResult:  # fmt: skip
        """Guard any call: `tool` is a name or a definition, and `execute(args)` runs if permitted."""
        conversation = self.engine.beside(self.conversation, agent, run_id)
        return conversation.host_call(tool, args, execute, upstream=upstream).finish()

    async def arun(
        self, tool: Any, args: Arguments, execute: Execute, *,
        run_id: str | None = None, agent: str | None = None, upstream: str | None = None,
    ) -> CallResult:  # fmt: skip
        """The async form of `run`."""
        conversation = self.engine.beside(self.conversation, agent, run_id)
        return await conversation.host_call(tool, args, execute, upstream=upstream).afinish()

    def permit(
        self, tool: Any, args: Arguments, *, upstream: str | None = None, host_asks: bool = False
    ) -> CallResult:
        """Judge, count and log a call that somebody else will run, with the arguments in `.value`.

        It must not run unless `.may_run`. With `host_asks`, a call that needs an ordinary approval
        may run too, once the caller has asked the user: `.decision.effect` is then `ask`.
        """
        return self.conversation.permit(tool, args, upstream=upstream, host_asks=host_asks).finish()

    async def apermit(
        self, tool: Any, args: Arguments, *, upstream: str | None = None, host_asks: bool = False
    ) -> CallResult:
        """The async form of `permit`."""
        return await self.conversation.permit(
            tool, args, upstream=upstream, host_asks=host_asks
        ).afinish()

    def review(self, tool: Any, args: Arguments, value: Any) -> Any:
        """Return what the model may see of a result that did not pass through `run`, and note it."""
        return run(self.conversation.review(tool, args, value)).value

    async def areview(self, tool: Any, args: Arguments, value: Any) -> Any:
        """The async form of `review`."""
        return (await arun(self.conversation.review(tool, args, value))).value

    def trust(self, text: str) -> None:
        """Tell flow control that the user, or the system prompt, says this."""
        run(self.conversation.trust(text))

    async def atrust(self, text: str) -> None:
        """The async form of `trust`."""
        await arun(self.conversation.trust(text))

    def spend(self, usd: float, label: str, force: bool = False) -> None:
        """Count money spent elsewhere. Past a cap it raises, unless `force` says it is already gone."""
        run(self.conversation.spend(usd, label, force))
