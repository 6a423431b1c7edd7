"""A bundle's stages, and what follows from their results."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from handrail.checks.base import CheckResult, RemoteCheck
from handrail.checks.stage import Reading, Stage
from handrail.content.masking import mask
from handrail.content.structured import edit_strings
from handrail.errors import GuardrailCheckFailedError, GuardrailTripwireError, PolicyError
from handrail.policy import Policy
from handrail.policy.bundle import BUNDLE_STAGES, CheckSettings
from handrail.steps import Steps, settle


class StageResults(NamedTuple):
    """What `on_results` is given."""

    stage: str
    text: str
    results: list[CheckResult]
    triggered: list[CheckResult]


class Bundle:
    def __init__(
        self,
        policy: Policy,
        client: Any,
        fields: Mapping[str, Any],
        on_results: Callable[[StageResults], Any] | None,
    ) -> None:
        self.stages: dict[str, Stage] = {}
        self._on_results = on_results
        for name in BUNDLE_STAGES:
            if (stage := getattr(policy, name)) and stage.guardrails:
                checks = [(guardrail.name, guardrail.check) for guardrail in stage.guardrails]
                self.stages[name] = Stage(name, checks, client, fields)
        self.is_observed = on_results is not None
        self._lacks_client = client is None

    def require_client(self, *stages: str) -> None:
        """Only running a remote check needs one, so tools and commands work without."""
        for stage in filter(None, map(self.stages.get, stages)) if self._lacks_client else ():
            for name, check in stage.checks:
                if isinstance(check, RemoteCheck):
                    raise PolicyError(
                        f"The check '{name}' asks a model.", "Pass Guard(guardrail_llm=OpenAI())."
                    )

    def results(
        self, name: str, reading: Reading, settings: CheckSettings
    ) -> Steps[list[CheckResult]]:
        stage = self.stages.get(name)
        if stage is None or not stage.has_work(reading):
            return []
        results = yield from stage.run(reading, settings.timeout_s)
        if self._on_results:
            triggered = [result for result in results if result.tripwire_triggered]
            yield from settle(
                self._on_results(StageResults(name, reading.text, results, triggered))
            )
        return results

    def enforce(
        self, name: str, reading: Reading, settings: CheckSettings, ignored: list[str]
    ) -> Steps[None]:
        """Raise for a tripwire or a failed check. Failures that the settings let pass go in `ignored`."""
        results = yield from self.results(name, reading, settings)
        if tripped := [result for result in results if result.tripwire_triggered]:
            names = [result.info["guardrail_name"] for result in tripped]
            error = GuardrailTripwireError(
                f"The {name} stage was stopped by {', '.join(names)}.",
                "Change the text, or the bundle.",
                stage=name,
                guardrail_names=names,
            )
            stage = self.stages[name]
            error.results = yield from stage.locally(
                lambda: [_without_values(stage, result) for result in tripped]
            )
            raise error
        for failed in (result for result in results if result.execution_failed):
            check = failed.info["guardrail_name"]
            if settings.on_check_error == "throw":
                why = (
                    type(failed.original_exception).__name__
                    if failed.original_exception
                    else "an error"
                )
                fix = "Repair it, or set checks.on_check_error to 'ignore'."
                raise GuardrailCheckFailedError(
                    f"The check '{check}' failed with {why}.", fix, stage=name, guardrail_name=check
                )
            ignored.append(check)


def _without_values(stage: Stage, result: CheckResult) -> CheckResult:
    info = edit_strings(dict(result.info), lambda text, _: mask(stage.masked(text)))
    # A value that was known by its label is not found again on its own.
    if "detected_secrets" in info:
        info["detected_secrets"] = ["<SECRET>"] * len(info["detected_secrets"])
    if entities := result.info.get("detected_entities"):
        info["detected_entities"] = {
            name: [f"<{name}>"] * len(found) for name, found in entities.items()
        }
    return replace(result, info=info, original_exception=None)
