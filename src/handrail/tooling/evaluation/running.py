"""Chooses the checks for each kind of row, and judges the rows."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from handrail.checks.remote.client import connect
from handrail.checks.remote.failures import failed
from handrail.content.masking import mask
from handrail.errors import PolicyError
from handrail.policy import Policy
from handrail.tooling.evaluation.bundle_tasks import Bundle
from handrail.tooling.evaluation.metrics import grouped
from handrail.tooling.evaluation.outcomes import Outcome, Task
from handrail.tooling.evaluation.rows import Row, TriggerRow, should_trip
from handrail.tooling.evaluation.rule_tasks import rule_tasks

_NEEDS = {
    "triggers": "a bundle check or a content rule",
    "spans": "Contains PII or a pii rule",
    "user_prompt": "Jailbreak, or an injection rule at llm_request",
    "tool_result": "Jailbreak, Prompt Injection Detection, or an injection rule at tool_result",
    "tool_description": "a tool_poisoning rule",
    "command": "the command stage",
}


class Evaluation:
    """Making one finds every problem that can be known before a row is judged."""

    def __init__(
        self,
        policy: Policy,
        rows: Sequence[Row],
        stages: Sequence[str],
        base_url: str | None,
        multi_turn: bool,
    ) -> None:
        bundle = Bundle(policy, partial(connect, base_url), multi_turn)
        kinds = Counter(row.kind for row in rows)
        self._tasks = {
            kind: [*bundle.tasks(kind, stages), *rule_tasks(policy, kind, stages)] for kind in kinds
        }
        self.rows = [row for row in rows if self._tasks[row.kind]]
        self.warnings = [
            f"Skipped {count:,} {kind} row{'s' * (count > 1)}, which only {_NEEDS[kind]} can judge."
            for kind, count in kinds.items()
            if not self._tasks[kind]
        ]
        if not self.rows:
            raise PolicyError(" ".join(self.warnings), "Change the policy, or --stages.")
        self.warnings += self._unused_labels()

    def _unused_labels(self) -> Iterator[str]:
        """A misspelt name would turn every catch into a false alarm."""
        known = {check for task in self._tasks.get("triggers", ()) for check in task.checks}
        named = {
            n for row in self.rows if isinstance(row, TriggerRow) for n in row.expected_triggers
        }
        if unused := sorted(named - known):
            yield (
                f"Labels for {', '.join(unused)} match no check that is run. "
                f"The checks are: {', '.join(sorted(known))}."
            )

    def run(self, threads: int) -> Generator[list[Outcome], None, None]:
        """Each row's outcomes, in the order of the file. Close it if you stop early."""
        pool = ThreadPoolExecutor(threads)
        try:
            yield from pool.map(self._judge, self.rows)
        finally:
            # After an interrupt, the rows still queued must not be sent and billed.
            pool.shutdown(cancel_futures=True)

    def _judge(self, row: Row) -> list[Outcome]:
        return [outcome for task in self._tasks[row.kind] for outcome in _attempt(task, row)]


def failures(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """A warning for each check that failed to run on some rows."""
    unjudged = (outcome for outcome in outcomes if outcome.failed)
    for (stage, check), group in grouped(unjudged, lambda o: (o.stage, o.check)).items():
        rows, error = f"{len(group):,} row{'s' * (len(group) > 1)}", group[0].details.get("error")
        yield f"'{check}' at {stage} failed to run on {rows}. First error: {mask(str(error))}"


def _attempt(task: Task, row: Row) -> list[Outcome]:
    """One row that cannot be judged must not lose the rest of a paid run."""
    try:
        return task.judge(row)
    except Exception as error:
        details = failed(error, row.text, {}).info
    return [
        Outcome(row, task.stage, check, should_trip(row, check), False, details, failed=True)
        for check in task.checks
    ]
