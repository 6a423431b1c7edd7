"""Which tool a result came from, when the request does not hold the call that it answers."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from threading import Lock

from handrail.content.engine import Engine
from handrail.content.plan import Plan
from handrail.content.rules import as_rules
from handrail.content.types import Context
from handrail.steps import Steps, settle


class HeldCalls:
    """The latest tool calls in histories that providers keep. Call ids can repeat between those."""

    def __init__(self, capacity: int = 50_000) -> None:
        self._tools: OrderedDict[tuple[str, str], str] = OrderedDict()
        self._capacity = capacity
        self._lock = Lock()

    def add(self, history_ids: Iterable[str], tools: Mapping[str, str]) -> None:
        with self._lock:
            self._tools.update(((h, call), tools[call]) for h in history_ids for call in tools)
            while len(self._tools) > self._capacity:
                self._tools.popitem(last=False)

    def tool(self, history_id: str | None, call_id: str | None) -> str | None:
        return self._tools.get((history_id or "", call_id or ""))


HELD_CALLS = HeldCalls()


def plan_for_any_tool(engine: Engine, ctx: Context) -> Steps[Plan]:
    """A result that could be any tool's meets every tool's rules, and gets no tool's exemption."""
    rules = list(engine._rules)
    if engine._ask_for_rules:
        # `plan` asks too, and fails closed if the function does.
        with suppress(Exception):
            rules += as_rules((yield from settle(engine._ask_for_rules(ctx))))
    widened = tuple(
        rule.model_copy(update={"match": rule.match.model_copy(update={"tools": None})})
        for rule in rules
        if rule.match.tools and rule.action != "allow"
    )
    return (yield from engine.plan(ctx, widened))
