"""One model call, from the bytes of its request to the last byte of its reply."""

import time
from collections.abc import Callable

from handrail.audit.entries import hit_records, masked, shown_name
from handrail.content.vault import Vault
from handrail.errors import GuardError, GuardrailTripwireError
from handrail.guard.dispatch import Dispatcher
from handrail.guard.scope import Scope
from handrail.guard.text import Texts
from handrail.policy.base import NamePatterns
from handrail.steps import Steps
from handrail.wire.bodies import MAX_BODY_BYTES, dump, load, too_large
from handrail.wire.codec import Codec
from handrail.wire.exchange import Exchange, ToolFacts
from handrail.wire.reply import Reply, well_formed
from handrail.wire.request import guard_request
from handrail.wire.routes import codec_for


class ModelCall:
    """Call `request`; then `collect` and `reply`, or `push` for a stream; `finish` in any case."""

    _reply: Reply

    def __init__(self, texts: Texts, scope: Scope, codec: Codec, tools: ToolFacts) -> None:
        self._texts, self._scope, self._codec = texts, scope, codec
        runtime = texts.runtime
        ctx = runtime.content_context(scope, "llm_request")
        self._exchange = Exchange(
            texts.engine, ctx, Vault(), tools, runtime.policy.passthrough.media
        )
        self._model = ""
        self._received = bytearray()
        self._started = time.perf_counter()
        self._is_sent = self._is_finished = False

    def request(self, data: bytes) -> Steps[bytes]:
        """The body to send instead."""
        exchange = self._exchange
        try:
            exchange.vault = yield from self._texts.load_vault(self._scope)
            body = load(data)
            self._model = str(body.get("model", ""))
            exchange.ctx.fields = {**exchange.ctx.fields, "model": self._model}
            with well_formed():
                yield from guard_request(exchange, self._codec, body)
            yield from self._texts.save_vault(self._scope, exchange.vault)
            plan = yield from exchange.engine.plan(exchange.at("llm_response"))
        except GuardError as error:
            yield from self.finish(error)
            raise
        self._reply, self._is_sent = Reply(exchange, self._codec, plan), True
        return dump(body)

    def collect(self, chunk: bytes) -> None:
        self._received += chunk
        if len(self._received) > MAX_BODY_BYTES:
            raise too_large()

    def reply(self, is_success: bool) -> Steps[bytes]:
        """The collected body, as the caller may see it."""
        try:
            if is_success:
                body = load(bytes(self._received))
                with well_formed():
                    yield from self._reply.whole(body)
                data = dump(body)
            else:
                data = (
                    yield from self._reply.error_text(self._received.decode(errors="replace"))
                ).encode()
        except GuardError as error:
            yield from self.finish(error)
            raise
        yield from self.finish(outcome="ok" if is_success else "error")
        return data

    def push(self, chunk: bytes | None) -> Steps[bytes]:
        """What to forward for this part of an event stream. None marks its end."""
        try:
            released = yield from self._reply.push(chunk)
        except GuardError as error:
            yield from self.finish(error)
            raise
        if self._reply.stream.is_complete or chunk is None:
            # On record before the caller sees the end, so a log that fails can still refuse.
            yield from self.finish(outcome="ok" if self._reply.stream.is_complete else "error")
        return released

    def finish(self, error: BaseException | None = None, outcome: str = "cancelled") -> Steps[None]:
        if self._is_finished:
            return
        self._is_finished = True
        exchange, scope, texts = self._exchange, self._scope, self._texts
        if self._is_sent:
            self._reply.abandon()
        entry = {
            "kind": "model",
            "model": shown_name(self._model),
            "sent": self._is_sent,
            "outcome": outcome,
            "latency_ms": round((time.perf_counter() - self._started) * 1000, 3),
            "hits": hit_records((report.ctx.tool, report.verdict) for report in exchange.reports),
        }
        if isinstance(error, GuardError):
            is_pending = isinstance(error, GuardrailTripwireError) and "approvalId" in error.details
            entry["outcome"] = "pending" if is_pending else "blocked"
            entry["error"] = {"code": error.code, "cause": masked(error.cause)}
        elif isinstance(error, Exception):
            entry |= {
                "outcome": "error",
                "error": {"code": "UPSTREAM_ERROR", "cause": type(error).__name__},
            }
        yield from texts.runtime.record(scope.id.agent, scope.id.run, entry)
        yield from texts.save_vault(scope, exchange.vault)
        if texts.reporter:
            texts.reporter.begin_turn(exchange.ctx)
            yield from texts.tell(exchange.reports)


class ModelCalls:
    """Starts a guard's model calls, each in the session that is current at the time."""

    def __init__(self, dispatcher: Dispatcher, scope: Callable[[], Scope]) -> None:
        runtime, registry = dispatcher.gate.runtime, dispatcher.registry
        self._texts, self._scope = dispatcher.gate.texts, scope
        self._passthrough = NamePatterns(runtime.policy.passthrough.routes)
        self._tools = ToolFacts(
            restores=lambda name: (
                (registry[name].tool if name in registry else runtime.describe(name)).restores
            ),
            trusts_host=lambda host: runtime.assessor.rules.allows_host(host),
            is_gated=registry.__contains__,
        )

    def begin(self, method: str, path: str) -> ModelCall | None:
        """None for a route that passes unread."""
        codec = codec_for(method, path, self._passthrough)
        return ModelCall(self._texts, self._scope(), codec, self._tools) if codec else None
