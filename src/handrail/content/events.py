"""Tells `on_event` about new hits, with fingerprints in place of values."""

from collections.abc import Callable
from threading import Lock
from typing import Any

import msgspec

from handrail.bounded import BoundedCache
from handrail.content.types import Context, Decisive, Hit
from handrail.content.verdict import Firing, Verdict, hits_of
from handrail.policy.content import Action, Stage
from handrail.steps import Steps, notify

_THREADS_REMEMBERED = 1000


class EventHit(msgspec.Struct):
    rule_id: str
    rule_name: str
    action: Action
    detector: str
    category: str
    score: float
    count: int
    fresh: bool
    fail_mode: str | None
    error: str | None
    tier: str | None
    fingerprints: list[str]


class ContentEvent(msgspec.Struct):
    """What `on_event` is given when content rules find something new. It holds no values."""

    stage: Stage
    action: Action
    decisive: Decisive | None
    hits: list[EventHit]
    redactions: int
    latency_ms: float
    context: Context
    type: str = "CONTENT"


class Reporter:
    def __init__(
        self, on_event: Callable[[Any], Any], fingerprint: Callable[[str], str] | None
    ) -> None:
        self._on_event = on_event
        self._fingerprint = fingerprint
        self._reported: BoundedCache[str, set[int]] = BoundedCache(_THREADS_REMEMBERED)
        self._lock = Lock()

    def begin_turn(self, ctx: Context) -> None:
        if ctx.step == 0 and ctx.thread_id is not None:
            self._reported.pop(ctx.thread_id)

    def report(self, ctx: Context, verdict: Verdict, redactions: int, ms: float) -> Steps[None]:
        def send() -> Any:
            hits = [self._without_values(hit) for hit in hits_of(firings)]
            return self._on_event(
                ContentEvent(
                    verdict.stage, verdict.action, verdict.decisive, hits, redactions, ms, ctx
                )
            )

        if firings := self._unreported(ctx, [firing for firing in verdict.firings if firing.fresh]):
            yield from notify(send)

    def _unreported(self, ctx: Context, firings: list[Firing]) -> list[Firing]:
        # Only the steps of a turn repeat themselves.
        if ctx.thread_id is None or ctx.step is None:
            return firings
        new = []
        with self._lock:
            reported = self._reported.setdefault(ctx.thread_id, set())
            before = frozenset(reported)
            for firing in firings:
                where = ctx.stage, ctx.tool, firing.rule.id
                keyed = [(hash((where, f.category, f.value)), f) for f in firing.findings]
                reported.update(key for key, _ in keyed)
                if findings := [finding for key, finding in keyed if key not in before]:
                    new.append(msgspec.structs.replace(firing, findings=findings))
        return new

    def _without_values(self, hit: Hit) -> EventHit:
        fields = msgspec.structs.asdict(hit)
        values = fields.pop("values")
        fingerprints = list(map(self._fingerprint, values)) if self._fingerprint else []
        return EventHit(**fields, fingerprints=fingerprints)
