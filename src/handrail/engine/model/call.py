"""One model call, from the bytes of its request to the last byte of its reply."""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from handrail.audit.entries import error_record, hit_records, shown_name
from handrail.content.vault import Vault
from handrail.engine.local_run import LocalRun
from handrail.engine.model import spend as model_spend
from handrail.engine.model.flow import ModelFlow
from handrail.engine.model.spend import ModelSpend, Payer, payer_of
from handrail.engine.services import Services
from handrail.errors import GuardError, GuardrailTripwireError
from handrail.policy.bundle import CheckSettings
from handrail.steps import Steps
from handrail.wire.bodies import MAX_BODY_BYTES, billing_of, dump, load, load_request, too_large
from handrail.wire.codec import Usage
from handrail.wire.ending import refusal_ending
from handrail.wire.exchange import SIGNED_TEXTS, Exchange, ToolFacts
from handrail.wire.held_calls import HELD_CALLS
from handrail.wire.history import History
from handrail.wire.reply import Reply, well_formed
from handrail.wire.request import guard_request
from handrail.wire.routes import Route
from handrail.wire.slots import Json, Slot
from handrail.wire.sse import Frame

if TYPE_CHECKING:
    from handrail.checks.around_call import BundleCall


class ModelCall:
    """Call `request`; then `collect` and `reply`, or `push` for a stream; `finish` in any case."""

    _reply: Reply
    _holds_frames = False
    """Whether `_may_release` could say no."""

    def __init__(
        self, services: Services, run: LocalRun, route: Route,
        is_gated: Callable[[str], bool] | None = None, settings: CheckSettings | None = None,
    ) -> None:  # fmt: skip
        runtime = services.runtime
        self._services, self._run, self._route, self._codec = services, run, route, route.codec
        self._settings = settings or runtime.policy.checks
        tools = ToolFacts(
            restores=lambda name: services.describe(name).restores,
            trusts_host=lambda host: runtime.assessor.rules.allows_host(host),
            is_gated=is_gated or services.registry.__contains__,
        )
        ctx, media = runtime.content_context(run, "llm_request"), runtime.policy.passthrough.media
        self._exchange = Exchange(services.screener.rules, ctx, Vault(), tools, SIGNED_TEXTS, media)
        self.guard = id(services)
        """The same for all of one guard's calls."""
        self.is_streamed = route.is_streamed
        self.is_over = False
        """Whether nothing more is wanted from the provider."""
        self.entry: Json | None = None
        """What `finish` put on record."""
        self._model, self._body = route.model, Json()
        self._checks: BundleCall | None = None
        self._spend: ModelSpend | None = None
        self._flow: ModelFlow | None = None
        self._estimate = Usage()
        self._held_ids: list[str] = []
        self._received = bytearray()
        self._summary: Json = {}
        self._held: list[Frame] = []
        self._forwarded: list[Frame] = []
        self._started = time.perf_counter()
        self._is_sent = self._is_answered = self._is_finished = False

    def request(self, data: bytes) -> Steps[bytes]:
        """The body to send instead. If `is_over` is then true, it is the reply, and nothing is sent."""
        try:
            data = yield from self._guard_request(data)
        except Exception as error:
            return (yield from self._refuse(error))
        self._is_sent = True
        return data

    def accept(self) -> None:
        """The provider has begun a successful reply, which is billed whether or not it is read."""
        self._is_answered = True

    def collect(self, chunk: bytes) -> None:
        self._received += chunk
        if len(self._received) > MAX_BODY_BYTES and self._codec.generates:
            raise too_large()

    def reply(self, is_success: bool) -> Steps[bytes]:
        """The collected body, as the caller may see it."""
        data, self._is_answered, self.is_streamed = bytes(self._received), is_success, False
        try:
            if not is_success:
                data = (yield from self._reply.error_text(data.decode(errors="replace"))).encode()
            elif self._codec.generates:
                body = self._summary = load(data)
                with well_formed():
                    yield from self._reply.whole(body)
                if self._checks:
                    yield from self._checks.may_release(is_over=True)
                data = yield from self._cleared(body)
            elif self._codec.is_billed:
                self._summary = billing_of(data)
        except Exception as error:
            return (yield from self._refuse(error))
        yield from self.finish(outcome="ok" if is_success else "error")
        return data

    def push(self, chunk: bytes | None) -> Steps[bytes]:
        """What to forward for this part of an event stream. None marks its end."""
        stream = self._reply.stream
        try:
            yield from self._reply.push(chunk, self._held)
            is_over = stream.is_complete or chunk is None
            if self._holds_frames and not (yield from self._may_release(is_over)):
                if (
                    self._reply.characters > MAX_BODY_BYTES
                    or len(self._held) > MAX_BODY_BYTES // 64
                ):
                    raise too_large()
                return b""
        except Exception as error:
            return (yield from self._refuse(error))
        if is_over:
            # On record before the caller sees the end, so a log that fails can still refuse.
            yield from self.finish(outcome="ok" if stream.is_complete else "error")
        if not (frames := self._held):
            return b""
        self._held = []
        if self._settings.on_block == "refusal":
            self._forwarded += frames
        return b"".join(map(Frame.__bytes__, frames))

    def finish(self, error: BaseException | None = None, outcome: str = "cancelled") -> Steps[None]:
        if self._is_finished:
            return
        self._is_finished = True
        exchange, run, services = self._exchange, self._run, self._services
        if self._is_sent:
            self._reply.abandon()
            self._summary = self._summary or self._reply.stream.summary
        usage, answered_by = self._codec.usage(self._summary), self._answered_by()
        entry = self._describe(error, outcome, usage, answered_by)
        try:
            if self._spend:
                billed = self._billed(usage, error)
                entry["usd"] = yield from self._spend.settle(billed, answered_by)
        finally:
            self.entry = yield from services.runtime.record(run.id.agent, run.id.run, entry)
        # A request that was not sent has added nothing to the conversation that it names.
        history_ids = self._codec.history_ids(self._body, self._summary) if self._is_sent else []
        if history_ids:
            yield from self._remember(history_ids)
        yield from services.vaults.save_sent(run, exchange.vault, history_ids, self._held_ids)
        if history_ids and self._flow:
            yield from self._flow.keep_for(history_ids)
        if reporter := services.screener.reporter:
            reporter.begin_turn(exchange.ctx)
            yield from services.screener.tell(exchange.reports)

    def _describe(
        self, error: BaseException | None, outcome: str, usage: Usage | None, answered_by: str
    ) -> Json:
        """The audit entry, all but its cost."""
        exchange = self._exchange
        entry: Json = {
            "kind": "model",
            "model": shown_name(self._model),
            "provider": self._codec.provider,
            "operation": self._codec.operation,
            "sent": self._is_sent,
            "outcome": outcome,
            "latency_ms": round((time.perf_counter() - self._started) * 1000, 3),
            "hits": hit_records((report.ctx.tool, report.verdict) for report in exchange.reports),
        }
        if answered_by:
            entry["answered_by"] = shown_name(answered_by)
        if usage:
            entry["tokens"] = {"input": usage.input, "output": usage.output}
        entry |= self._noted()
        if isinstance(error, GuardError):
            entry["outcome"] = "pending" if "approvalId" in error.details else "blocked"
            entry["error"] = error_record(error)
        elif isinstance(error, Exception):
            entry |= {
                "outcome": "error",
                "error": {"code": "UPSTREAM_ERROR", "cause": type(error).__name__},
            }
        if self._checks and self._checks.ignored_failures:
            entry["failed_checks"] = self._checks.ignored_failures
        return entry

    def _guard_request(self, data: bytes) -> Steps[bytes]:
        exchange, codec, services = self._exchange, self._codec, self._services
        body = self._body = load_request(data)
        self._model = self._model or str(body.get("model", ""))
        self.is_streamed |= body.get("stream") is True
        exchange.ctx.fields = {**exchange.ctx.fields, "model": self._model}
        with well_formed():
            self._held_ids = held = codec.held_references(body)
            if held:
                exchange.called_earlier = yield from self._recall(held)
            exchange.vault = yield from services.vaults.load(self._run, held, codec.holds_replies)
            exchange.history = History() if services.flow and codec.generates else None
            slots = yield from guard_request(exchange, codec, body)
            exchange.wants_json = codec.wants_json(body)
        renames = yield from services.vaults.save(self._run, exchange.vault)
        if services.flow and exchange.history:
            self._flow = ModelFlow(
                services.flow,
                self._run,
                services.describe,
                exchange.history,
                next(iter(held), None),
            )
            exchange.on_call = self._flow.note_call
            yield from self._flow.begin()
        if services.bundle:
            from handrail.checks.around_call import BundleCall

            self._checks = BundleCall(
                services.bundle, self._settings, self.is_streamed, codec.generates
            )
            self._holds_frames = True
            yield from self._checks.check_request(slots)
        checks = self._checks
        plan = yield from exchange.rules.plan(
            exchange.at("llm_response"), checks.answer_rules if checks else ()
        )
        self._reply = Reply(exchange, codec, plan, checks.transcript if checks else None)
        spend = (yield from self._spend_to_count()) if codec.is_billed else None
        if spend and self.is_streamed:
            with well_formed():
                self._reply.stream.hides_usage = codec.ask_for_usage(body)
        data = renames.apply(dump(body).decode()).encode() if renames else dump(body)
        yield from self._check_sendable(data)
        if spend:
            yield from self._reserve(spend, slots, len(data))
        return data

    def _spend_to_count(self) -> Steps[ModelSpend | None]:
        runtime, payer = self._services.runtime, (yield from self._payer())
        spend = ModelSpend(runtime, self._run, self._codec.provider, self._model, payer)
        return spend if spend.is_counted else None

    def _reserve(self, spend: ModelSpend, slots: list[Slot], size: int) -> Steps[None]:
        codec, media = self._codec, [slot for slot in slots if slot.form == "media"]
        for slot in media:
            size -= len(dump(slot.holder))
        read = (
            max(size, 0) // model_spend.CHARACTERS_A_TOKEN
            + len(media) * model_spend.TOKENS_A_MEDIA_PART
        )
        with well_formed():
            limit, answers = codec.output_limit(self._body)
        self._estimate = Usage(
            read, (limit or model_spend.UNLIMITED_OUTPUT_TOKENS) * answers * codec.generates
        )
        yield from spend.reserve(self._estimate)
        self._spend = spend

    def _billed(self, reported: Usage | None, error: BaseException | None) -> Usage:
        if not self._is_answered:
            # A request that timed out or was cancelled may still be answered, and billed.
            may_have_run = error is not None and "Connect" not in type(error).__name__
            return self._estimate if self._is_sent and may_have_run else Usage()
        if not self.is_streamed:
            return reported or self._estimate
        if reported and self._reply.stream.is_complete:
            return reported
        seen = reported or Usage(self._estimate.input)
        return seen._replace(
            output=max(seen.output, self._reply.characters // model_spend.CHARACTERS_A_TOKEN)
        )

    def _answered_by(self) -> str:
        return str(self._summary.get("model") or self._summary.get("modelVersion") or "")

    def _refuse(self, error: Exception) -> Steps[bytes]:
        """Raise it, or under `on_block: refusal` give it as the model's answer."""
        self.is_over = True
        yield from self.finish(error)
        answers = self._settings.on_block == "refusal" and self._codec.generates
        if not (answers and isinstance(error, GuardError) and self._can_be_answer(error)):
            raise error
        if self.is_streamed:
            return b"".join(map(bytes, refusal_ending(self._codec, self._forwarded, error)))
        return dump(self._codec.refuse({"model": self._model, **self._summary}, error.cause))

    # The gateway adds to each of these.

    def _payer(self) -> Steps[Payer]:
        return payer_of(self._services.runtime, self._run)

    def _check_sendable(self, data: bytes) -> Steps[None]:
        """The last word on a request that the rules have passed."""
        yield from ()

    def _recall(self, references: Sequence[str]) -> Steps[dict[str, str]]:
        """By call id, the tools last called in the held history that the request continues."""
        yield from ()
        return HELD_CALLS.tools(references[0])

    def _remember(self, history_ids: Sequence[str]) -> Steps[None]:
        yield from ()
        HELD_CALLS.add(history_ids, self._exchange.called)

    def _cleared(self, body: Json) -> Steps[bytes]:
        """A whole reply that the rules have passed, as it is to go."""
        yield from ()
        return dump(body)

    def _may_release(self, is_over: bool) -> Steps[bool]:
        """Whether the frames that are held may go."""
        return not self._checks or (yield from self._checks.may_release(is_over))

    def _can_be_answer(self, error: GuardError) -> bool:
        return isinstance(error, GuardrailTripwireError)

    def _noted(self) -> Json:
        """More fields for the audit entry."""
        return {}
