"""What goes into a scan and what comes out."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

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


def refuse_misspelt_options(fields: Mapping[str, Any]) -> None:
    """A scan takes any keyword as a field of its context, so a typing error would pass unseen."""
    for name, value in fields.items():
        if (option := _option_like(name)) is None:
            continue
        # A longer name, such as `tools` or `state`, is as likely to be the caller's own.
        is_slip = len(name) < len(option) or sorted(name.lower()) == sorted(option)
        if is_slip or (option == "stage" and value in STAGES):
            raise GuardError(
                "INVALID_ARGUMENTS",
                f"A scan has no option {name!r}, and would not use it as its {option}.",
                f"Write {option}=, or give your own field another name.",
            )


@lru_cache(maxsize=256)
def _option_like(name: str) -> str | None:
    from difflib import get_close_matches

    options = [own for own in ("stage", "source", "tool", "vault") if own[0] == name[:1].lower()]
    return next(iter(get_close_matches(name.lower(), options, 1, 0.75)), None)


class Cut(NamedTuple):
    """A passage as it was written, and how many quoted strings it stood in."""

    text: str
    quoting: int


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
    tier: str | None = None
    """For an injection detector, `builtin` or `fetched`."""

    def __repr__(self) -> str:
        return f"Hit({self.rule_id}, {self.action}, {self.category}, count={self.count})"
