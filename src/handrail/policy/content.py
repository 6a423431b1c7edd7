"""The policy's `content` block."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from handrail import detect
from handrail.detect.models.classifier import ClassifierDetector
from handrail.detect.models.encoder import TierChoice, chosen_tier
from handrail.detect.models.files import DEFAULT_NAMES_MODEL
from handrail.detect.models.names import NameDetector
from handrail.detect.regex import compile_linear
from handrail.policy.base import AnyCase, Fraction, Many, Positive, Section, Some, Text
from handrail.policy.problems import Misplaced

Stage = Literal["llm_request", "tool_result", "llm_response", "tool_args", "tool_description"]
Action = Literal["allow", "log", "redact", "approve", "block"]
Source = Literal["system", "user", "assistant", "tool"]
STAGES: tuple[Stage, ...] = get_args(Stage)

Stages = Some[Annotated[Stage, AnyCase]]
AnyAction = Annotated[Action, AnyCase]
# Insisting on a tier that cannot run here must fail when the policy loads.
AnyTier = Annotated[TierChoice, AnyCase, AfterValidator(lambda tier: chosen_tier(tier) and tier)]
Types = Many[Annotated[str, AnyCase]]
Pattern = Annotated[Text, AfterValidator(lambda pattern: compile_linear(pattern) and pattern)]

_DETECTORS: dict[str, tuple[Callable[..., detect.Detector], set[str], set[str]]] = {
    # The constructor, the keys that it needs and the keys that it also takes.
    "pii": (detect.PiiDetector, set(), {"types"}),
    "secrets": (detect.SecretDetector, set(), {"types"}),
    "injection": (detect.InjectionDetector, set(), {"threshold", "tier"}),
    "tool_poisoning": (detect.PoisoningDetector, set(), {"threshold", "tier"}),
    "regex": (detect.RegexDetector, {"patterns"}, {"label"}),
    "keywords": (detect.KeywordDetector, {"words"}, {"label"}),
    "names": (NameDetector, set(), {"types", "model", "threshold"}),
    "classifier": (ClassifierDetector, {"model"}, {"labels", "threshold", "window_tokens"}),
    "custom": (detect.CustomDetector, {"name", "detect"}, {"lookback_chars", "incremental"}),
}
DetectorKind = Literal[
    "pii",
    "secrets",
    "injection",
    "tool_poisoning",
    "regex",
    "keywords",
    "names",
    "classifier",
    "custom",
]


class DetectorSpec(Section):
    kind: Annotated[DetectorKind, AnyCase]
    types: Types | None = None
    threshold: Fraction | None = None
    tier: AnyTier | None = None
    patterns: Some[Pattern] | None = None
    words: Some[Text] | None = None
    label: Text | None = None
    model: Text | None = None
    labels: Some[Text] | None = None
    window_tokens: Positive | None = None
    name: SkipJsonSchema[Text | None] = None
    detect: SkipJsonSchema[Callable[..., Any] | None] = None
    lookback_chars: SkipJsonSchema[Positive | None] = None
    incremental: SkipJsonSchema[bool | None] = None


def _build_detector(value: Any, validate: ValidatorFunctionWrapHandler) -> detect.Detector:
    if isinstance(value, detect.Detector):
        return value
    spec = validate({"kind": value} if isinstance(value, str) else value)
    build, needed, optional = _DETECTORS[spec.kind]
    given = {key: value for key, value in spec if key != "kind" and value is not None}
    if missing := needed - given.keys():
        raise ValueError(f"A {spec.kind} detector is incomplete. Add {', '.join(sorted(missing))}.")
    if extra := given.keys() - needed - optional:
        raise ValueError(f"A {spec.kind} detector takes no {min(extra)}. Remove that key.")
    return build(**given)


class Match(Section):
    sources: Some[Annotated[Source, AnyCase]] | None = None
    tools: Some[Text] | None = None


class RuleOptions(Section):
    message: Text | None = None
    fail_mode: Annotated[Literal["open", "closed"], AnyCase] | None = None
    restore: bool = True


class ContentRule(Section):
    """A rule that says what to look for, where, and what to do about it."""

    id: Text
    action: AnyAction
    name: Text | None = None
    priority: int = 100
    enabled: bool = True
    stages: Stages = STAGES
    # Validation turns each entry into a `Detector`.
    detectors: Many[Annotated[DetectorSpec, WrapValidator(_build_detector)]] = ()
    match: Match = Field(default_factory=Match)
    when: SkipJsonSchema[Callable[[Any], Any] | None] = None
    options: RuleOptions = Field(default_factory=RuleOptions)


class Shorthand(Section):
    """A built-in detector's settings, which may be given as just an action, or `true`."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {} if value is True else {"action": value} if isinstance(value, str) else value


class Pii(Shorthand):
    action: AnyAction = "redact"
    types: Annotated[Types, AfterValidator(lambda v: detect.PiiDetector(v) and v)] = ()
    stages: Stages = ("llm_request", "tool_result", "llm_response")
    restore: bool = True


class Names(Shorthand):
    action: AnyAction = "redact"
    types: Types = ()
    model: Text = DEFAULT_NAMES_MODEL
    threshold: Fraction = 0.5
    # Not answers: the people and places that a model brings up itself are no secret from it.
    stages: Stages = ("llm_request", "tool_result")
    restore: bool = True

    def detector(self) -> NameDetector:
        return NameDetector(self.types, self.model, self.threshold)

    @model_validator(mode="after")
    def _has_its_model(self) -> Self:
        self.detector()
        return self


class Secrets(Shorthand):
    action: AnyAction = "redact"
    types: Annotated[Types, AfterValidator(lambda v: detect.SecretDetector(v) and v)] = ()
    stages: Stages = ("llm_request", "tool_result", "llm_response", "tool_args")


class Injection(Shorthand):
    action: AnyAction = "block"
    threshold: Fraction = 0.5
    stages: Stages = ("llm_request", "tool_result")
    tier: AnyTier = "auto"
    """`fetched` insists on the stronger model, and `builtin` never uses it."""

    def detector(self) -> detect.InjectionDetector:
        return detect.InjectionDetector(self.threshold, tier=self.tier)


class ToolPoisoning(Shorthand):
    action: Annotated[Literal["block", "log"], AnyCase] = "block"
    threshold: Fraction = 0.5
    tier: AnyTier = "auto"
    """`fetched` insists on the stronger model, and `builtin` never uses it."""

    def detector(self) -> detect.PoisoningDetector:
        return detect.PoisoningDetector(self.threshold, self.tier)


class Ignore(Section):
    """What is never a finding."""

    values: Many[Text] = ()
    patterns: Many[Pattern] = ()
    signals: Many[Text] = ()

    @field_validator("signals")
    @classmethod
    def _known_signals(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        known = detect.PoisoningDetector.signal_names()
        bare = tuple(name.rpartition(".")[2] for name in names)
        if unknown := set(bare) - known:
            raise ValueError(
                f"Unknown signal {min(unknown)}. Choose from: {', '.join(sorted(known))}."
            )
        return bare


class Messages(Section):
    """What a refusal says, by stage."""

    llm_request: Text = "This request was blocked by a content rule."
    tool_result: Text = "This tool result was withheld by a content rule."
    llm_response: Text = "This answer was blocked by a content rule."
    tool_args: Text = "This tool call was blocked by a content rule."
    tool_description: Text = "This tool's definition was refused by a content rule."
    approval_message: Text = "This content needs a person's approval."


def _off_if_false(value: Any) -> Any:
    if value is None:
        # A key left blank looks as if it turned the detector on.
        raise ValueError("this is empty. Give an action, or write false to turn it off.")
    return None if value is False else value


_Off = BeforeValidator(_off_if_false)


class Content(Section):
    """The content rules, and the built-in detectors that are switched on."""

    pii: Annotated[Pii | None, _Off] = None
    names: Annotated[Names | None, _Off] = None
    secrets: Annotated[Secrets | None, _Off] = None
    injection: Annotated[Injection | None, _Off] = None
    tool_poisoning: Annotated[ToolPoisoning | None, _Off] = None
    rules: tuple[ContentRule, ...] = ()
    messages: Messages = Field(default_factory=Messages)
    ignore: Ignore = Field(default_factory=Ignore)

    @model_validator(mode="after")
    def _rules_make_sense(self) -> Self:
        ids = [name for name, value in self if isinstance(value, Shorthand)]
        for index, rule in enumerate(self.rules):
            if rule.id in ids:
                raise Misplaced(
                    ("rules", index, "id"), f"two rules are called '{rule.id}'. Rename one."
                )
            if not rule.detectors and rule.action in ("log", "redact"):
                raise Misplaced(
                    ("rules", index), f"there is nothing to {rule.action}. Add detectors."
                )
            ids.append(rule.id)
        return self
