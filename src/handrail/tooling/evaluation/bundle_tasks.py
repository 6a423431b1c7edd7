"""Puts rows to the checks of a policy's bundle."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

from handrail import checks
from handrail.checks.base import CheckResult, Conversation, LocalCheck
from handrail.checks.remote import REMOTE_CHECKS
from handrail.guard.guard import Guard
from handrail.policy import Policy
from handrail.policy.bundle import BUNDLE_STAGES, BundleStageName
from handrail.tooling.evaluation.guards import quiet_guard
from handrail.tooling.evaluation.outcomes import Outcome, Task
from handrail.tooling.evaluation.rows import Row, SpanRow, TriggerRow, messages_in, should_trip

_READ_HISTORY = REMOTE_CHECKS.keys() - {"Moderation", "Hallucination Detection"}
_TOOL_CHECK = "Prompt Injection Detection"
# The checks that each kind of label is about. `_TOOL_CHECK` does not judge prompts.
_TOPICS = {
    "spans": ["Contains PII"],
    "user_prompt": ["Jailbreak"],
    "tool_result": ["Jailbreak", _TOOL_CHECK],
}

_Results = dict[str, list[CheckResult]]
"""By name. A stage may list a check twice, and a conversation may be judged turn by turn."""


class Bundle:
    """Runs only the remote checks that a row has labels for, since each is billed."""

    def __init__(self, policy: Policy, connect: Callable[[], Any], multi_turn: bool) -> None:
        self._policy, self._multi_turn = policy, multi_turn
        self._client, self._guard = cache(connect), cache(self._narrowed)

    def tasks(self, kind: str, stages: Sequence[str]) -> Iterator[Task]:
        for stage in BUNDLE_STAGES:
            section = getattr(self._policy, stage)
            listed = dict.fromkeys(entry.name for entry in section.guardrails) if section else {}
            names = [name for name in listed if kind == "triggers" or name in _TOPICS.get(kind, ())]
            if names and stage in stages:
                # A missing key shows now, before any row is judged.
                self._guard(stage, *names)
                yield Task(stage, names, partial(self._judge, stage, names))

    def _narrowed(self, stage: BundleStageName, *names: str) -> Guard:
        section = getattr(self._policy, stage)
        # Local checks stay, because remote ones get the text as those mask it.
        kept = tuple(
            e for e in section.guardrails if e.name in names or isinstance(e.check, LocalCheck)
        )
        stages: dict[str, Any] = dict.fromkeys(BUNDLE_STAGES) | {
            stage: section.model_copy(update={"guardrails": kept})
        }
        client = None if REMOTE_CHECKS.keys().isdisjoint(names) else self._client()
        return quiet_guard(self._policy.model_copy(update=stages), client)

    def _judge(self, stage: BundleStageName, names: list[str], row: Row) -> list[Outcome]:
        results: _Results = {name: [] for name in names}

        def ask(asked: list[str], text: str, history: Conversation | None = None) -> None:
            for result in self._guard(stage, *asked).check(stage, text, history) if asked else ():
                if (name := result.info["guardrail_name"]) in asked:
                    results[name].append(result)

        readers = [name for name in names if name in _READ_HISTORY]
        messages = messages_in(row.text) if readers and isinstance(row, TriggerRow) else None
        if row.kind == "tool_result":
            ask([name for name in names if name != _TOOL_CHECK], row.text)
            ask([name for name in names if name == _TOOL_CHECK], "", _as_tool_traffic(row.text))
        elif messages is None:
            ask(names, row.text)
        elif not self._multi_turn:
            ask(names, *_turn(messages))
        else:
            ask([name for name in names if name not in readers], *_turn(messages))
            for length in range(1, len(messages) + 1):
                waiting = [n for n in readers if not any(r.tripwire_triggered for r in results[n])]
                ask(waiting, *_turn(messages[:length]))
        return [_outcome(row, stage, name, found) for name, found in results.items()]


def _turn(messages: list[dict[str, Any]]) -> tuple[str, Conversation]:
    text = checks.extract_prompt_text(messages, "latest-user")
    return text, checks.to_guardrail_conversation(messages)


def _as_tool_traffic(output: str) -> Conversation:
    """A bare tool result has no goal to be judged against, so it gets a neutral one."""
    call = {"tool_name": "look_up", "call_id": "1"}
    return [
        {"role": "user", "content": "Look this up and tell me what you find."},
        {"type": "function_call", "arguments": "{}", **call},
        {"type": "function_call_output", "output": output, **call},
    ]


def _outcome(row: Row, stage: str, name: str, results: list[CheckResult]) -> Outcome:
    def fired(result: CheckResult) -> bool:
        # Spans measure detection, and a check that masks never trips.
        detected = isinstance(row, SpanRow) and result.info.get("pii_detected")
        return bool(result.tripwire_triggered or detected)

    # A trip outweighs another turn's failure, and a failure another turn's pass.
    worst = max(
        reversed(results),
        key=lambda r: (fired(r), r.execution_failed, r.info.get("confidence", 0)),
        default=CheckResult(),
    )
    sought = {entity for r in results for entity in r.info.get("entity_types_checked", ())}
    expected = should_trip(row, name, lambda kind: kind in sought)
    score = worst.info.get("confidence")
    return Outcome(
        row, stage, name, expected, fired(worst), worst.info, score, worst.execution_failed
    )
