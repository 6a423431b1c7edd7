"""What goes into a scan and what comes out."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, get_args

import msgspec

from handrail.content.vault import Vault
from handrail.errors import GuardError
from handrail.policy.content import STAGES, Action, Source, Stage


class Segment(msgspec.Struct, gc=False):
    """One piece of text. `label` is the name of the field that holds it, such as `password`."""

    text: str
    source: Source | None = None
    fresh: bool = True
    label: str = ""


class Context(msgspec.Struct):
    """Where a scan happens. The caller's own `fields` read as attributes too."""

    stage: Stage
    tool: str | None = None
    thread_id: str | None = None
    actor: str | None = None
    agent_name: str | None = None
    step: int | None = None
    server: str | None = None
    fields: Mapping[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        try:
            return self.fields[name]
        except KeyError:
            raise AttributeError(f"The scan's context has no field '{name}'") from None

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Context":
        """A context from a mapping. Keys that are not its attributes go in `fields`."""
        own = {key: values[key] for key in cls.__struct_fields__[:-1] if key in values}
        return cls(**own, fields={key: values[key] for key in values if key not in own})


def refuse_misspelt_options(stage: Stage, fields: Mapping[str, Any]) -> None:
    """A scan takes any keyword as a field of its context, so a typing error would pass unseen."""
    for name, value in fields.items():
        meant = "vault" if isinstance(value, Vault) else None
        if isinstance(value, str) and name not in Context.__struct_fields__:
            near = _option_like(name)
            if value in STAGES and value != stage:
                meant = "stage"
            elif near == "tool" or (near and value in get_args(Source)):
                meant = near
        if meant:
            raise GuardError(
                "INVALID_ARGUMENTS",
                f"A scan has no option {name!r}, and would not use it as its {meant}.",
                f"Write {meant}=, or give your own field another name.",
            )


@lru_cache(maxsize=256)
def _option_like(name: str) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name.lower(), ("source", "tool"), 1, 0.8)), None)


class Decisive(NamedTuple):
    """The rule behind a refusal."""

    id: str
    name: str
    message: str


class Hit(msgspec.Struct):
    """Everything that one rule found in one category."""

    rule_id: str
    rule_name: str
    action: Action
    detector: str
    category: str
    score: float
    count: int
    values: list[str]
    fresh: bool
    fail_mode: str | None = None
    error: str | None = None

    def __repr__(self) -> str:
        return f"Hit({self.rule_id}, {self.action}, {self.category}, count={self.count})"
