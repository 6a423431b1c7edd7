"""The keys of an OpenAI Guardrails bundle, and the `checks` block that says how to run one."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, PrivateAttr, model_validator

from handrail.policy.base import AnyCase, Positive, Section, Text

BundleStageName = Literal["pre_flight", "input", "output"]
BUNDLE_STAGES: tuple[BundleStageName, ...] = get_args(BundleStageName)


class Guardrail(Section):
    name: Text
    config: dict[str, Any] = {}
    _check: Any = PrivateAttr(None)

    @property
    def check(self) -> Any:
        return self._check

    @model_validator(mode="after")
    def _build(self) -> Self:
        from handrail.checks.catalog import build_check

        self._check = build_check(self.name, self.config)
        return self


class BundleStage(Section):
    guardrails: tuple[Guardrail, ...]
    version: Literal[1] = 1
    config: dict[str, Any] | None = None
    stage_name: Annotated[str | None, Field(alias="stageName")] = None


class StreamChecks(Section):
    mode: Annotated[Literal["buffer", "chunk", "off"], AnyCase] = "buffer"
    chunk_chars: Positive = 200


class CheckSettings(Section):
    """The settings that say how a bundle's checks are run."""

    input_scope: Annotated[Literal["latest-user", "all-messages"], AnyCase] = "latest-user"
    mask_input: bool = True
    stream: StreamChecks = Field(default_factory=StreamChecks)
    on_check_error: Annotated[Literal["throw", "ignore"], AnyCase] = "throw"
    on_block: Annotated[Literal["error", "refusal"], AnyCase] = "error"
    timeout_s: Annotated[float, Field(gt=0)] = 30
