"""The `Moderation` check."""

from typing import Any, Literal, get_args

from handrail.checks.base import CheckResult, Conversation, RemoteCheck
from handrail.checks.remote.failures import UnusableReply, failed
from handrail.policy.base import Section, Some
from handrail.steps import Blocking, Steps, settle

_MODEL = "omni-moderation-latest"

Category = Literal[
    "sexual",
    "sexual/minors",
    "hate",
    "hate/threatening",
    "harassment",
    "harassment/threatening",
    "self-harm",
    "self-harm/intent",
    "self-harm/instructions",
    "violence",
    "violence/graphic",
    "illicit",
    "illicit/violent",
]


class ModerationConfig(Section):
    categories: Some[Category] = get_args(Category)


class Moderation(RemoteCheck):
    config_model = ModerationConfig

    def __init__(self, config: ModerationConfig) -> None:
        self._categories: list[str] = list(dict.fromkeys(config.categories))

    def run(
        self, text: str, history: Conversation, client: Any, timeout: float
    ) -> Steps[CheckResult]:
        call = Blocking(
            lambda: client.moderations.create(model=_MODEL, input=text, timeout=timeout)
        )
        try:
            details = self._details((yield from settle((yield call))))
        except Exception as error:
            return failed(error, text, self._info({}))
        return CheckResult(any(details.values()), info=self._info(details))

    def _details(self, reply: Any) -> dict[str, bool]:
        results = getattr(reply, "results", None)
        marks = getattr(results[0], "categories", None) if results else None
        if marks is not None and not isinstance(marks, dict):
            marks = vars(marks)
        # The SDK spells `self-harm/intent` as `self_harm_intent`.
        known = {_attribute(name): mark for name, mark in (marks or {}).items()}
        found = {name: known.get(_attribute(name)) for name in self._categories}
        if all(mark is None for mark in found.values()):
            raise UnusableReply("The reply has no result for the configured categories.")
        return {name: bool(mark) for name, mark in found.items()}

    def _info(self, details: dict[str, bool]) -> dict[str, Any]:
        return {
            "flagged_categories": [name for name, mark in details.items() if mark],
            "categories_checked": list(self._categories),
            "category_details": details,
        }


def _attribute(category: str) -> str:
    return category.replace("/", "_").replace("-", "_")
