"""The policy keys that judge a call by what it can do: `rules`, `capabilities`, `risk`, `limits`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, StrictInt, model_validator

from handrail.hosts import host_key
from handrail.policy.base import AnyCase, Many, Positive, Section, Some, Text
from handrail.policy.content import Pattern
from handrail.policy.problems import Misplaced

Effect = Literal["allow", "ask", "deny"]
Environment = Literal["development", "test", "staging", "production"]
SensitiveKind = Literal[
    "api_key", "password", "ssh_key", "jwt", "database_url",
    "email", "phone", "credit_card", "ssn", "iban",
]  # fmt: skip
StatementKind = Literal[
    "select", "insert", "update", "delete", "create", "alter", "drop", "truncate", "grant", "other",
]  # fmt: skip
SqlDialect = Literal[
    "postgres", "mysql", "sqlite", "tsql", "oracle", "bigquery", "snowflake", "clickhouse", "duckdb",
]  # fmt: skip
Score = Annotated[StrictInt, Field(ge=0, le=100)]

BASELINE_RISK = {
    "filesystem.read": 5,
    "filesystem.write": 28,
    "filesystem.delete": 65,
    "shell.execute": 40,
    "repository.write": 45,
    "network.request": 30,
    "email.send": 55,
    "message.send": 55,
}
COMMAND_CAPABILITIES = ("shell.execute", "repository.write")


def _new_capability(name: str) -> str:
    if name in BASELINE_RISK:
        raise ValueError("This capability is built in. Remove it, or choose another name.")
    if not re.fullmatch(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)+", name):
        raise ValueError("Use a dotted lower-case name, such as payments.refund.")
    return name


def _domain(name: str) -> str:
    wildcard = "*." if name.startswith("*.") else ""
    if not (host := host_key(name.removeprefix(wildcard))):
        raise ValueError(
            "Give a host name such as example.com, or *.example.com. "
            "Write a name with ß or ς in its xn-- form."
        )
    return wildcard + host


def _path(pattern: str) -> str:
    if "\0" in pattern:
        raise ValueError("A path cannot hold a NUL character. Remove it.")
    return pattern


CapabilityName = Annotated[str, AfterValidator(_new_capability)]


class Capability(Section):
    risk: Score
    outbound: StrictBool = False
    description: Annotated[str, Field(max_length=500)] = ""


class ArgumentTest(Section):
    """The conditions that one argument must meet."""

    equals: Any = None
    one_of: Annotated[tuple[Any, ...] | None, Field(alias="in", min_length=1)] = None
    matches: Pattern | None = None
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("This tests nothing. Add equals, in, matches, min or max.")
        return self


class CallRule(Section):
    """A rule that allows, asks about or denies the calls that meet all its conditions."""

    effect: Annotated[Effect, AnyCase]
    capability: Annotated[Text | None, AnyCase] = None
    tools: Some[Text] | None = None
    paths: Some[Annotated[Text, AfterValidator(_path)]] | None = None
    domains: Some[Annotated[Text, AfterValidator(_domain)]] | None = None
    commands: Some[Text] | None = None
    statements: Some[Annotated[StatementKind, AnyCase]] | None = None
    tables: Some[Annotated[Text, AnyCase]] | None = None
    sensitive_data: Some[Annotated[SensitiveKind, AnyCase]] | None = None
    args: Annotated[dict[str, ArgumentTest] | None, Field(min_length=1)] = None
    max_risk: Score | None = None
    environment: Annotated[Environment | None, AnyCase] = None

    @property
    def is_about_sql(self) -> bool:
        """Whether it names statements or tables, and so matches only SQL."""
        return bool(self.statements or self.tables)

    @model_validator(mode="after")
    def _conditions_fit(self) -> Self:
        capability = self.capability or ""
        if not (capability or self.tools or self.is_about_sql):
            raise ValueError("The rule applies to nothing. Add capability or tools.")
        if not (capability or self.tools) and self.effect == "allow":
            raise ValueError("This would allow any tool that is sent SQL. Add capability or tools.")
        if self.is_about_sql and (self.paths or self.domains or self.commands):
            raise ValueError("SQL has no paths, domains or commands. Make this two rules.")
        for key in sorted(self.model_fields_set) if self.effect == "allow" else ():
            if getattr(self, key) is None:
                # Read as "no condition", a blank line would allow everything.
                raise Misplaced([key], "this is empty. Give a value, or remove the key.")
        if self.paths and not capability.startswith("filesystem."):
            raise ValueError("Only filesystem calls have paths. Give a filesystem capability.")
        if self.domains and capability != "network.request":
            raise ValueError("Only network calls have domains. Give capability network.request.")
        if self.commands and capability not in COMMAND_CAPABILITIES:
            raise ValueError(
                "Commands need capability shell.execute or repository.write. Give one."
            )
        if self.max_risk is not None and self.effect != "allow":
            raise ValueError("Only an allow rule accepts risk. Remove max_risk.")
        return self


class Defaults(Section):
    effect: Annotated[Effect, AnyCase] = "deny"


class RiskThresholds(Section):
    """The risk scores from which a call needs approval, needs strong approval or is denied."""

    ask: Score = 51
    strong: Score = 76
    deny: Score = 91
    accept_routine: StrictBool = False

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if not self.ask <= self.strong <= self.deny:
            raise ValueError("The thresholds are out of order. Make ask <= strong <= deny.")
        return self


class Limits(Section):
    max_calls_per_minute: Positive = 120
    max_argument_bytes: Positive = 65536
    max_recipients_per_action: Positive = 10
    rate_limit_scope: Annotated[Literal["session", "agent", "global"], AnyCase] = "session"


class ToolFacts(Section):
    """What the policy knows about tools whose names match a pattern."""

    capability: Annotated[Text | None, AnyCase] = None
    path_arg: Some[Text] | None = None
    content_arg: Text | None = None
    command_arg: Text | None = None
    url_arg: Text | None = None
    recipient_args: Some[Text] | None = None
    sql_arg: Many[Text] | None = None
    """The arguments that hold SQL, in place of those that would be inferred."""
    sql_dialect: Annotated[SqlDialect | None, AnyCase] = None
    restore: bool = True
    trusted: StrictBool | Some[Text] = False
    """True, or the fields of its results that outsiders cannot write."""
    authority: Many[Text] | None = None
    """The arguments that flow control checks, in place of those that it would infer."""
