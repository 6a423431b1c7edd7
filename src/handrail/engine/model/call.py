"""One model call, from the bytes of its request to the last byte of its reply."""

import time
from enum import IntEnum
from functools import partial
from typing import TYPE_CHECKING

from handrail.audit.chain import Entry
from handrail.audit.entries import hit_records, shown_name
from handrail.calls.prices import model_cost
from handrail.content.vault import Vault
from handrail.engine.local_run import LocalRun
from handrail.engine.model import recording, spend
from handrail.engine.model.failures import may_be_billed
from handrail.engine.model.held_history import Held
from handrail.engine.model.holdback import Holdback
from handrail.engine.model.options import ModelOptions
from handrail.engine.model.past_calls import PastCalls
from handrail.engine.model.request import GuardedRequest, ModelContext, guard
from handrail.engine.reservations import Charge, Reservation, Settlement, charge_all
from handrail.engine.services import Services
from handrail.errors import ApprovalPending, GuardDenied, GuardError, GuardrailTripwireError
from handrail.steps import CANCELLATION_POINT, Steps
from handrail.wire.bodies import MAX_BODY_BYTES, billing_of, dump, load, load_request, too_large
from handrail.wire.codec import Usage
from handrail.wire.ending import refusal_ending
from handrail.wire.exchange import Exchange, ToolFacts
from handrail.wire.reply import well_formed
from handrail.wire.routes import Route
from handrail.wire.slots import Json
from handrail.wire.sse import Frame

if TYPE_CHECKING:
    from handrail.checks.around_call import BundleCall

__all__ = ["Charge", "ModelCall", "ModelOptions", "PastCalls"]


class _Phase(IntEnum):
    UNSENT = 0
    SENT = 1
    DECLINED = 2
    """The provider answered with an error."""
    ANSWERED = 3
    REPLAYED = 4


class ModelCall:
    """Call `request` and `start`, and send. Then `collect` and `reply`, or `push` for a stream.

    Call `finish` in any case, also if one of those raises.
    """

    _request: GuardedRequest

    def __init__(
        self, services: Services, run: LocalRun, route: Route, options: ModelOptions
    ) -> None:
        runtime = services.runtime
        tools = ToolFacts(
            restores=lambda name: services.describe(name).restores,
            trusts_host=lambda host: runtime.assessor.rules.allows_host(host),
            is_gated=options.is_gated or services.registry.__contains__,
        )
        ctx, media = runtime.content_context(run, "llm_request"), runtime.policy.passthrough.media
        exchange = Exchange(services.screener.rules, ctx, Vault(), tools, options.signed, media)
        self._context = ModelContext(services, run, route.codec, options, exchange)
        self._check_settings = options.checks or runtime.policy.checks
        self.guard = id(services)
        """The same for all of one guard's calls."""
        self.is_streamed = route.is_streamed
        self.is_over = False
        """Whether it was refused, so that nothing more is wanted from the provider."""
        self.entry: Entry | None = None
        """Its outcome, once `finish` has begun."""
        self._model, self._phase, self._began = route.model, _Phase.UNSENT, time.perf_counter()
        self._checks: BundleCall | None = None
        self._holdback: Holdback | None = None
        self._reservation: Reservation | None = None
        self._start: Entry | None = None
        self._has_caller = True
        self._received = bytearray()
        self._summary: Json = {}
        self._held: list[Frame] = []
        self._forwarded: list[Frame] = []

    @property
    def is_paid_for(self) -> bool:
        """Whether its cost is counted."""
        return self._reservation is not None

    @property
    def offers_tools(self) -> bool:
        """Whether the request that has passed defines any tool."""
        return bool(self._context.codec.definitions(self._request.body))

    @property
    def held_bytes(self) -> int:
        """The size of the events that wait for the stream's end, when they are all read at once."""
        return self._holdback.held_bytes if self._holdback else 0

    def request(self, data: bytes) -> Steps[bytes]:
        """The body to send instead. If `is_over` is then true, it is the reply, and nothing is sent."""
        context = self._context
        try:
            body, ctx = load_request(data), context.exchange.ctx
            self._model = self._model or str(body.get("model", ""))
            self.is_streamed |= body.get("stream") is True
            ctx.fields = {**ctx.fields, "model": self._model}
            if bundle := context.services.bundle:
                from handrail.checks.around_call import BundleCall

                generates = context.codec.generates
                self._checks = BundleCall(bundle, self._check_settings, self.is_streamed, generates)
            self._request = yield from guard(context, data, body, self.is_streamed, self._checks)
        except Exception as error:
            return (yield from self._refuse(error))
        if self._checks or context.options.judge_calls:
            self._holdback = Holdback(context, self._request, self._checks)
        return self._request.data

    def start(self) -> Steps[None]:
        """Reserve its cost and put it on record. Only then may it be sent, and it must be at once."""
        context, request = self._context, self._request
        runtime, run_id = context.services.runtime, context.run.id
        entry = recording.described(context, self._model)
        entry["stage"] = "executing"
        if request.estimate is not None:
            priced = context.codec.provider, self._model, request.estimate
            hold = spend.hold_for(runtime.policy, request.standing, run_id, *priced)
            # Noted first, since a write that fails may have been committed all the same.
            held = self._reservation = hold.reservation
            if refusal := (yield from self._pay(hold)):
                self._reservation = None
                raise refusal
            entry["reservation"], entry["reserved_usd"] = held.id, held.usd
        self._start = yield from runtime.record(run_id.agent, run_id.run, entry)
        yield CANCELLATION_POINT
        self._phase = _Phase.SENT

    def withdraw(self) -> None:
        """It was started, but will not be sent after all."""
        self._phase = _Phase.UNSENT

    def replay(self) -> None:
        """In place of `start`: the reply will be one that the provider gave earlier."""
        self._phase = _Phase.REPLAYED

    def accept(self, is_success: bool = True) -> None:
        """The provider has begun its reply. A successful one is billed, whether or not it is read."""
        self._phase = max(self._phase, _Phase.ANSWERED if is_success else _Phase.DECLINED)

    def lose_caller(self) -> None:
        """Its tool calls are then not counted, or a retry would pay for them twice."""
        self._has_caller = False
        if self._holdback:
            self._holdback.stop_judging()

    def collect(self, chunk: bytes) -> None:
        """Add to a reply that is not streamed."""
        self._received += chunk
        if len(self._received) > MAX_BODY_BYTES and self._context.codec.generates:
            raise too_large()

    def reply(self) -> Steps[bytes]:
        """The collected body, as the caller may see it."""
        data, self.is_streamed = bytes(self._received), False
        codec, reply = self._context.codec, self._request.reply
        is_success = self._phase is not _Phase.DECLINED
        try:
            if not is_success:
                data = (yield from reply.error_text(data.decode(errors="replace"))).encode()
            elif codec.generates:
                body = self._summary = load(data)
                with well_formed():
                    yield from reply.whole(body)
                data = (yield from self._holdback.whole(body)) if self._holdback else dump(body)
            elif codec.is_billed:
                self._summary = billing_of(data)
        except Exception as error:
            return (yield from self._refuse(error))
        yield from self.finish(outcome="ok" if is_success else "error")
        return data

    def push(self, chunk: bytes | None) -> Steps[bytes]:
        """What to forward for this part of an event stream. None marks its end."""
        reply, self.is_streamed = self._request.reply, True
        try:
            yield from reply.push(chunk, self._held)
            is_over = reply.stream.is_complete or chunk is None
            if self._holdback and not (yield from self._holdback.may_go(self._held, is_over)):
                return b""
        except Exception as error:
            return (yield from self._refuse(error))
        if is_over:
            # On record before the caller sees the end, so a log that fails can still refuse.
            yield from self.finish(outcome="ok" if reply.stream.is_complete else "error")
        if not (frames := self._held):
            return b""
        self._held = []
        if self._check_settings.on_block == "refusal":
            self._forwarded += frames
        return b"".join(map(Frame.__bytes__, frames))

    def finish(self, error: BaseException | None = None, outcome: str = "cancelled") -> Steps[None]:
        """Settle its cost, record its outcome and store what later calls need. It acts only once."""
        if self.entry is not None:
            return
        services, exchange = self._context.services, self._context.exchange
        if self._phase and self.is_streamed:
            self._request.reply.abandon()
            self._summary = self._summary or self._request.reply.stream.summary
        entry = self.entry = self._outcome(error, outcome if self._has_caller else "cancelled")
        if failure := (yield from self._settle_and_record(entry)):
            if entry["outcome"] == "cancelled":
                return
            # The provider would bill the same request again.
            failure.retryable &= not self._phase
            raise failure
        yield from self._keep_history()
        if on_finish := self._context.options.on_finish:
            yield from on_finish()
        if reporter := services.screener.reporter:
            reporter.begin_turn(exchange.ctx)
            yield from services.screener.tell(exchange.reports)

    def _outcome(self, error: BaseException | None, outcome: str) -> Entry:
        context, summary = self._context, self._summary
        entry = recording.described(context, self._model)
        entry["sent"], entry["outcome"] = self._phase > _Phase.UNSENT, outcome
        entry["latency_ms"] = round((time.perf_counter() - self._began) * 1000, 3)
        entry["hits"] = hit_records((own.ctx.tool, own.verdict) for own in context.exchange.reports)
        if answered_by := str(summary.get("model") or summary.get("modelVersion") or ""):
            entry["answered_by"] = shown_name(answered_by)
        usage = context.codec.usage(summary)
        if self._phase is _Phase.REPLAYED:
            entry["replayed"], entry["usd"], usage = True, 0, Usage()
        if usage:
            entry["tokens"] = {"input": usage.input, "output": usage.output}
        if self._reservation:
            prices, billed = (
                context.services.runtime.policy.spend.models,
                self._billed(usage, error),
            )
            names = answered_by, self._model
            cost = model_cost(names, context.codec.provider, billed, prices) if billed else 0
            entry["usd"] = cost
        if self._start:
            entry |= recording.naming(self._start)
        if isinstance(error, Exception):
            entry |= recording.failure_fields(error)
        if self._checks and self._checks.ignored_failures:
            entry["failed_checks"] = self._checks.ignored_failures
        return entry

    def _billed(self, reported: Usage | None, error: BaseException | None) -> Usage | None:
        estimate, reply = self._request.estimate or Usage(), self._request.reply
        if self._phase is _Phase.SENT:
            return estimate if error is None or may_be_billed(error) else None
        if self._phase is not _Phase.ANSWERED:
            return None
        if not self.is_streamed or (reported and reply.stream.is_complete):
            return reported or estimate
        return spend.cut_short(reported or Usage(estimate.input), reply.characters)

    def _settle_and_record(self, entry: Entry) -> Steps[GuardError | None]:
        """Gives the failure of either."""
        runtime, run_id, failure = self._context.services.runtime, self._context.run.id, None
        if self._reservation:
            settlement = Settlement(self._reservation, entry["usd"] or 0)
            failure = yield from recording.now_or_later(partial(self._pay, settlement))
        record = partial(runtime.record, run_id.agent, run_id.run, entry)
        if self._start:
            return (yield from recording.now_or_later(record)) or failure
        yield from record()
        return failure

    def _keep_history(self) -> Steps[None]:
        context = self._context
        services, run, exchange = context.services, context.run, context.exchange
        # A request that was not sent has added nothing to the conversation that it names.
        ids = context.codec.history_ids(self._request.body, self._summary) if self._phase else []
        if not ids:
            yield from services.vaults.save_sent(run, exchange.vault)
            return
        request, holdback = self._request, self._holdback
        earlier = request.held or Held(run.id.agent)
        has_calls = holdback and (holdback.past or earlier.calls)
        calls = (yield from holdback.past_calls()).calls if holdback and has_calls else []
        held = earlier.continued(exchange.called, calls)
        if held.tools or held.calls or earlier.calls or context.account.is_shared:
            yield from services.runtime.write(partial(context.account.keep, ids=ids, held=held))
        yield from services.vaults.save_sent(run, exchange.vault, ids, request.held_ids)
        if request.flow:
            yield from request.flow.keep_for(ids)

    def _pay(self, charge: Charge) -> Steps[GuardDenied | None]:
        if pay := self._context.options.pay:
            return pay(charge)
        return self._context.services.runtime.write(lambda rows: charge_all(rows, [charge])[0])

    def _refuse(self, error: Exception) -> Steps[bytes]:
        """Raise it, or under `on_block: refusal` give it as the model's answer."""
        codec, self.is_over = self._context.codec, True
        yield from self.finish(error)
        answers = self._check_settings.on_block == "refusal" and codec.generates
        if not (answers and isinstance(error, GuardError) and self._can_be_answer(error)):
            raise error
        if self.is_streamed:
            return b"".join(map(bytes, refusal_ending(codec, self._forwarded, error)))
        return dump(codec.refuse({"model": self._model, **self._summary}, error.cause))

    def _can_be_answer(self, error: GuardError) -> bool:
        is_for_a_tool = "tool" in error.details or isinstance(error, ApprovalPending)
        judges_calls = self._context.options.judge_calls is not None
        return isinstance(error, GuardrailTripwireError) or (judges_calls and is_for_a_tool)
