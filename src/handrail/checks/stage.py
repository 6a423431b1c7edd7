"""Runs one stage of a bundle: local checks in turn, then the others together."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from handrail.audit.canonical import canonical
from handrail.bounded import BoundedCache
from handrail.checks.base import CheckResult, Conversation, LocalCheck, RemoteCheck
from handrail.checks.catalog import Check, CustomCheck
from handrail.checks.local.masks import masked
from handrail.content.masking import mask
from handrail.detect import Finding
from handrail.steps import Blocking, Steps, settle, together

T = TypeVar("T")

_VERDICTS_KEPT = 2048
_TEXT_FIELDS = ("content", "arguments", "output")


class CheckContext:
    """What a custom check is given: the guard's `context` fields, the client and the history."""

    def __init__(
        self, fields: Mapping[str, Any], guardrail_llm: Any, history: Conversation
    ) -> None:
        vars(self).update(fields)
        vars(self).pop("get_conversation_history", None)
        self.guardrail_llm, self.conversation_history = guardrail_llm, history

    def get_conversation_history(self) -> Conversation:
        return self.conversation_history


class Reading(msgspec.Struct):
    """What one round of a stage reads."""

    text: str
    history: Conversation = []
    local: Mapping[int, tuple[str, list[Finding]]] = {}
    """By the check's position: a text and findings to use in place of a search of `text`."""


class Stage:
    def __init__(
        self, name: str, checks: Sequence[tuple[str, Check]], client: Any, fields: Mapping[str, Any]
    ) -> None:
        self.name, self.checks = name, checks
        self.local = {
            i: check for i, (_, check) in enumerate(checks) if isinstance(check, LocalCheck)
        }
        self.needs_history = len(self.local) < len(checks)
        self._is_slow = any(check.is_slow for check in self.local.values())
        self._client, self._fields = client, fields
        self._verdicts: BoundedCache[bytes, CheckResult] = BoundedCache(_VERDICTS_KEPT)

    def has_work(self, reading: Reading) -> bool:
        if reading.text.strip() or any(findings for _, findings in reading.local.values()):
            return True
        judges_calls = any(getattr(check, "judges_tool_traffic", False) for _, check in self.checks)
        return judges_calls and any("type" in entry for entry in reading.history)

    def locally(self, work: Callable[[], T]) -> Steps[T]:
        """The result of work that calls the local checks, done off the event loop if they are slow."""
        result: T = (yield Blocking(work)) if self._is_slow else work()
        return result

    def run(self, reading: Reading, timeout: float) -> Steps[list[CheckResult]]:
        results = yield from self.locally(lambda: self._run_local(reading))
        if self.needs_history:
            # What a local check would hide or stop must not reach another provider either.
            text, history = yield from self.locally(lambda: self._hidden(reading))
            others = {
                index: self._ask(index, check, text, history, timeout)
                if isinstance(check, RemoteCheck)
                else self._call(check, reading)
                for index, (_, check) in enumerate(self.checks)
                if not isinstance(check, LocalCheck)
            }
            outcomes = yield together(list(others.values()), timeout)
            for index, outcome in zip(others, outcomes, strict=True):
                results[index] = _failure(outcome) if isinstance(outcome, Exception) else outcome
        return [
            msgspec.structs.replace(
                results[i],
                info={"guardrail_name": name, **results[i].info, "stage_name": self.name},
            )
            for i, (name, _) in enumerate(self.checks)
        ]

    def _run_local(self, reading: Reading) -> dict[int, CheckResult]:
        results: dict[int, CheckResult] = {}
        for index, check in self.local.items():
            try:
                text, findings = reading.local.get(index) or (
                    reading.text,
                    check.find(reading.text),
                )
                results[index] = check.report(text, findings)
            except Exception as error:
                results[index] = _failure(error)
        return results

    def _hidden(self, reading: Reading) -> tuple[str, Conversation]:
        return self.masked(reading.text), [
            {
                key: self.masked(value) if key in _TEXT_FIELDS else value
                for key, value in entry.items()
            }
            for entry in reading.history
        ]

    def masked(self, text: str) -> str:
        return masked(
            text, [f for check in self.local.values() for f in check.find(text) if f.replacement]
        )

    def _ask(
        self, index: int, check: RemoteCheck, text: str, history: Conversation, timeout: float
    ) -> Steps[CheckResult]:
        turns = check.history_turns
        read = history if turns < 0 else history[-turns:] if turns else []
        key = hashlib.sha256(canonical([index, text, read])).digest()
        if known := self._verdicts.get(key):
            return known
        result = yield from check.run(text, history, self._client, timeout)
        if not result.execution_failed:
            self._verdicts.put(key, result)
        return result

    def _call(self, check: CustomCheck, reading: Reading) -> Steps[CheckResult]:
        ctx = CheckContext(self._fields, self._client, reading.history)
        answer = yield from settle(
            (yield Blocking(lambda: check.function(ctx, reading.text, check.config)))
        )
        fields = (
            answer
            if isinstance(answer, Mapping)
            else {
                k: getattr(answer, k) for k in CheckResult.__struct_fields__ if hasattr(answer, k)
            }
        )
        if type(fields.get("tripwire_triggered")) is not bool:
            raise TypeError("the check did not say whether it tripped")
        return CheckResult(**fields)


def _failure(error: Exception) -> CheckResult:
    return CheckResult(
        False, True, error, {"error": f"{type(error).__name__}: {mask(str(error))}"[:300]}
    )
