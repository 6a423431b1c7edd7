"""The keys of an OpenAI Guardrails bundle, and the `checks` block that says how to run one."""

from typing import Annotated, Any, Literal

from pydantic import Field

from handrail.policy.base import Section, Text

BundleStageName = Literal["pre_flight", "input", "output"]


class Guardrail(Section):
    """`config` is validated by the check that `name` selects, when a guard is made."""

    name: Text
    config: dict[str, Any] = {}


class BundleStage(Section):
    guardrails: tuple[Guardrail, ...]
    version: Literal[1] = 1
    config: dict[str, Any] | None = None
    stage_name: Annotated[str | None, Field(alias="stageName")] = None
