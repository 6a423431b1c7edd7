"""One model call, from the bytes of its request to the last byte of its reply."""

import time
from functools import partial

from handrail.audit.chain import Entry
from handrail.content.vault import Vault
from handrail.engine.local_run import LocalRun
from handrail.engine.model import recording, spend
from handrail.engine.model.holdback import Holdback
from handrail.engine.model.keeping import keep_history
from handrail.engine.model.options import ModelOptions
from handrail.engine.model.past_calls import PastCalls
from handrail.engine.model.progress import GuardedRequest, ModelContext, Phase, Progress
from handrail.engine.model.request import guard
from handrail.engine.model.restoring import reply_restorer
from handrail.engine.reservations import Charge
from handrail.engine.services import Services
from handrail.errors import ApprovalPending, GuardError, GuardrailTripwireError
from handrail.steps import CANCELLATION_POINT, Steps
from handrail.wire.bodies import MAX_BODY_BYTES, billing_of, dump, load, too_large
from handrail.wire.ending import refusal_ending
from handrail.wire.exchange import Exchange, ToolFacts
from handrail.wire.reply import well_formed
from handrail.wire.routes import Route
from handrail.wire.sse import Frame

__all__ = ["Charge", "ModelCall", "ModelOptions", "PastCalls"]


class ModelCall:
    """Call `request` and `start`, and send. Then `collect` and `reply`, or `push` for a stream.

    Call `finish` in any case, also if one of those raises.
    """

    def __init__(
        self, services: Services, run: LocalRun, route: Route, options: ModelOptions
    ) -> None:
        runtime, passages, describe = services.runtime, services.passages, services.describe
        is_gated = options.is_gated or services.registry.__contains__
        # A session's own gate has its placeholders too, and can refuse one call of a reply.
        refuses_later = is_gated if run.is_session and not options.judge_calls else None
        tools = ToolFacts(
            restorer=partial(reply_restorer, services, refuses_later),
            is_gated=is_gated,
            file_read_by=lambda name, values: passages.file_read_by(describe(name), values),
            may_write=lambda name: describe(name).kind != "read",
            for_write=lambda name, values, lookalikes: passages.for_write(
                run.id.agent, describe(name), values, lookalikes=lookalikes
            ),
            passages_with=lambda ids: passages.from_files(run.id.agent, ids),
            written=passages.written,
        )
        ctx, media = runtime.content_context(run, "llm_request"), runtime.policy.passthrough.media
        exchange = Exchange(services.screener.rules, ctx, Vault(), tools, options.signed, media)
        self._context = ModelContext(
            services, run, route.codec, options, exchange, route.model, route.is_streamed
        )
        self._check_settings = options.checks or runtime.policy.checks
        self.guard = id(services)
        """The same for all of one guard's calls."""
        self.is_over = False
        """Whether it was refused, so that nothing more is wanted from the provider."""
        self.entry: Entry | None = None
        """Its outcome, once `finish` has begun."""
        self._progress = Progress(time.perf_counter())
        self._request: GuardedRequest
        self._is_guarded = False
        self._holdback: Holdback | None = None
        self._has_caller = True
        self._received = bytearray()
        self._held: list[Frame] = []
        self._forwarded: list[Frame] = []

    @property
    def is_streamed(self) -> bool:
        """Whether the caller is to get events."""
        return self._context.is_streamed

    @property
    def is_paid_for(self) -> bool:
        """Whether its cost is counted."""
        return self._progress.reservation is not None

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
            self._request = yield from guard(context, data, self._check_settings)
        except Exception as error:
            return (yield from self._refuse(error))
        self._is_guarded = True
        if context.checks or context.options.judge_calls:
            self._holdback = Holdback(context, self._request)
        return self._request.data

    def start(self) -> Steps[None]:
        """Reserve its cost and put it on record. Only then may it be sent, and it must be at once."""
        context, progress = self._context, self._progress
        if self._request.estimate is not None:
            yield from spend.reserve(context, self._request, progress)
        progress.start = yield from recording.record_start(context, progress)
        yield CANCELLATION_POINT
        progress.phase = Phase.SENT

    def withdraw(self) -> None:
        """It was started, but will not be sent after all."""
        self._progress.phase = Phase.UNSENT

    def replay(self) -> None:
        """In place of `start`: the reply will be one that the provider gave earlier."""
        self._progress.phase = Phase.REPLAYED

    def accept(self, is_success: bool = True) -> None:
        """The provider has begun its reply. A successful one is billed, whether or not it is read."""
        self._progress.phase = max(
            self._progress.phase, Phase.ANSWERED if is_success else Phase.DECLINED
        )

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
        data, self._context.is_streamed = bytes(self._received), False
        codec, reply = self._context.codec, self._request.reply
        is_success = self._progress.phase is not Phase.DECLINED
        try:
            if not is_success:
                data = (yield from reply.error_text(data.decode(errors="replace"))).encode()
            elif codec.generates:
                body = self._progress.summary = load(data)
                with well_formed():
                    yield from reply.whole(body)
                data = (yield from self._holdback.whole(body)) if self._holdback else dump(body)
            elif codec.is_billed:
                self._progress.summary = billing_of(data)
        except Exception as error:
            return (yield from self._refuse(error))
        yield from self.finish(outcome="ok" if is_success else "error")
        return data

    def push(self, chunk: bytes | None) -> Steps[bytes]:
        """What to forward for this part of an event stream. None marks its end."""
        reply, self._context.is_streamed = self._request.reply, True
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
        context, progress = self._context, self._progress
        services, exchange = context.services, context.exchange
        request = self._request if self._is_guarded else None
        if request and progress.phase and context.is_streamed:
            request.reply.abandon()
            progress.summary = request.reply.stream.summary
        outcome = outcome if self._has_caller else "cancelled"
        entry = self.entry = recording.outcome_entry(context, request, progress, error, outcome)
        if failure := (yield from recording.settle_and_record(context, progress, entry)):
            if entry["outcome"] == "cancelled":
                return
            # The provider would bill the same request again.
            failure.retryable &= not progress.phase
            raise failure
        # A request that was not sent has added nothing to the conversation that it names.
        if (
            request
            and progress.phase
            and (ids := context.codec.history_ids(request.body, progress.summary))
        ):
            yield from keep_history(context, request, self._holdback, ids)
        elif context.run.is_session:
            yield from services.vaults.save_sent(context.run, exchange.vault)
        if request and request.flow:
            request.flow.end()
        if context.options.on_finish:
            yield from context.options.on_finish()
        if reporter := services.screener.reporter:
            reporter.begin_turn(exchange.ctx)
            yield from services.screener.tell(exchange.reports)

    def _refuse(self, error: Exception) -> Steps[bytes]:
        """Raise it, or under `on_block: refusal` give it as the model's answer."""
        codec, self.is_over = self._context.codec, True
        yield from self.finish(error)
        answers = self._check_settings.on_block == "refusal" and codec.generates
        if not (answers and isinstance(error, GuardError) and self._can_be_answer(error)):
            raise error
        if self.is_streamed:
            return b"".join(map(bytes, refusal_ending(codec, self._forwarded, error)))
        return dump(
            codec.refuse({"model": self._context.model, **self._progress.summary}, error.cause)
        )

    def _can_be_answer(self, error: GuardError) -> bool:
        is_for_a_tool = "tool" in error.details or isinstance(error, ApprovalPending)
        judges_calls = self._context.options.judge_calls is not None
        return isinstance(error, GuardrailTripwireError) or (judges_calls and is_for_a_tool)
