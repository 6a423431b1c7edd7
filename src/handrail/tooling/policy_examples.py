"""A team's own examples of what a policy must decide."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import Field, model_validator

from handrail.audit import MemoryLog
from handrail.guard.guard import Guard
from handrail.policy import Policy
from handrail.policy.base import AnyCase, Section, Text
from handrail.policy.capabilities import Environment
from handrail.policy.content import Stage
from handrail.policy.loader import read_policy_file
from handrail.policy.problems import validated
from handrail.policy.yaml_text import parse


class Example(Section):
    expect: Annotated[Literal["allow", "ask", "deny", "log", "redact", "approve", "block"], AnyCase]
    name: Text | None = None
    call: Text | None = None
    args: dict[str, Any] = {}
    agent: Text = "agent"
    env: Annotated[Environment, AnyCase] = "development"
    text: str | None = None
    stage: Annotated[Stage, AnyCase] = "llm_request"

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if (self.call is None) == (self.text is None):
            raise ValueError("Give either call or text.")
        if self.expect != "allow" and (self.expect in ("ask", "deny")) != bool(self.call):
            raise ValueError(
                "A call ends in allow, ask or deny; a text in allow, log, redact, approve or block."
            )
        return self


class Examples(Section):
    version: Literal[1] = 1
    examples: Annotated[tuple[Example, ...], Field(min_length=1)]


class Trial(msgspec.Struct):
    """The verdict that one example got."""

    number: int
    name: str
    expected: str
    got: str
    why: str


def try_examples(policy: Policy, file: Path) -> Iterator[Trial]:
    """Relative paths in the examples count from the current folder, as in `handrail explain`."""
    source = f"Examples file {file}"
    data, line_of = parse(read_policy_file(file), source)
    examples = validated(Examples, data, source, line_of).examples

    @cache
    def guard(agent: str, env: str) -> Guard:
        context = {"environment": env}
        return Guard(policy, MemoryLog(), store="memory", agent_id=agent, context=context)

    for number, example in enumerate(examples, 1):
        got, why = _verdict(guard(example.agent, example.env), example)
        name = example.name or example.call or example.stage
        yield Trial(number, name, example.expect, got, why)


def _verdict(guard: Guard, example: Example) -> tuple[str, str]:
    if example.call:
        decision = guard.explain(example.call, example.args)
        return decision.effect, " ".join(decision.reasons)
    source: Any = {"llm_request": "user", "tool_result": "tool"}.get(example.stage)
    result = guard.scan(example.text or "", example.stage, source=source)
    return result.action, ", ".join(result.verdict.categories)
