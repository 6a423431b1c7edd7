"""The policy keys that bound a run: scope, caps, loops, approvals, spend, audit and alerts."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from handrail.policy.base import AnyCase, Many, Positive, Section, Text

Mode = Literal["enforce", "dry-run", "observe"]
AlertType = Literal["LOOP_DETECTED", "CAP_EXCEEDED", "KILLED", "APPROVAL_REQUIRED", "TOOL_DENIED"]
Amount = Annotated[float, Field(ge=0)]
Patterns = Many[Text]


def _web_address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("This is not a web address. Begin it with https://.")
    return url


def _key_hash(text: str) -> str:
    digits = text.lower().removeprefix("sha256:")
    if len(digits) != 64 or digits.strip("0123456789abcdef"):
        raise ValueError(
            "This is not a key's hash. Write sha256: and 64 hex digits, never the key."
        )
    return f"sha256:{digits}"


Url = Annotated[str, AfterValidator(_web_address)]
# `PORT: 8080` and `args: [--port, 80]` are how people write these.
Scalar = Annotated[
    str,
    BeforeValidator(
        lambda v: str(v).lower() if isinstance(v, int | float) else v,
        json_schema_input_type=str | float | bool,
    ),
]


class Classify(Section):
    """The tools, by name, that read, write or spend."""

    read: Patterns = ()
    write: Patterns = ()
    spend: Patterns = ()
    unknown: Annotated[Literal["write", "read", "block"], AnyCase] = "write"


class Caps(Section):
    """The most that each counter may reach in a run and in a day."""

    per_run: dict[str, Amount] = {}
    per_day: dict[str, Amount] = {}


class Loop(Section):
    """The settings of the loop breaker."""

    window: Positive = 30
    max_repeats: Positive = 3
    max_read_repeats: Positive = 10
    max_cycle_len: Positive = 4
    ignore_args: Patterns = ()
    tools: dict[str, Positive] = {}
    enabled: bool = True


class DryRun(Section):
    tools: Patterns = ()
    synthesize: bool = True


class Notify(Section):
    slack: Url | None = None
    webhook: Url | None = None


class ApprovalSettings(Section):
    tools: Patterns = ()
    wait_s: Amount = 0
    ttl_s: Annotated[float, Field(gt=0)] = 3600
    notify: Notify = Field(default_factory=Notify)


class Kill(Section):
    file: Text | None = None
    env: Text = "HANDRAIL_KILL"


class ToolPrice(Section):
    """A tool's cost: a fixed sum, or an amount in its arguments."""

    amount_arg: Text | None = None
    divisor: Annotated[float, Field(gt=0)] = 1
    currency_arg: Text | None = None
    fixed_usd: Amount | None = None


class ModelPrice(Section):
    """A model's price, in dollars for a million tokens."""

    input_per_mtok: Amount
    output_per_mtok: Amount
    cached_input_per_mtok: Amount | None = None


def _price_or_alias(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """A name stands for the price of the model that has it."""
    return value if isinstance(value, str) else validate(value)


class Spend(Section):
    """The prices of tools and models."""

    tools: dict[str, ToolPrice] = {}
    models: dict[str, Annotated[ModelPrice, WrapValidator(_price_or_alias)]] = {}
    result_fields: Patterns = (
        "cost_usd",
        "amount_usd",
        "spend_usd",
        "_meta.cost_usd",
        "usage.cost_usd",
    )
    default_usd: Amount = 0


class Agent(Section):
    """A named caller, with its own key, scope and caps."""

    name: Annotated[str, Field(min_length=1, max_length=64)]
    key_hash: Annotated[str, AfterValidator(_key_hash)] | None = None
    allow: Patterns = ()
    deny: Patterns = ()
    upstreams: Patterns | None = None
    caps: Caps = Field(default_factory=Caps)
    mode: Annotated[Mode | None, AnyCase] = None


class AuditSettings(Section):
    path: Text | None = None
    max_bytes: Positive | None = None
    key_env: Text | None = None
    redact: bool = True
    include_results: bool = False
    max_chars: Positive = 4000


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


class Alerts(Notify):
    on: Many[Annotated[AlertType, BeforeValidator(_upper)]] = (
        "LOOP_DETECTED",
        "CAP_EXCEEDED",
        "KILLED",
        "APPROVAL_REQUIRED",
    )


class DashboardSettings(Section):
    url: Url | None = None
    """Where people reach the dashboard. Alerts link to it, and it answers to this host name."""


class Telemetry(Section):
    opentelemetry: bool = False
    """Make spans and metrics through the OpenTelemetry API."""
    logging: bool = False
    """Log each audit entry as JSON, at level INFO, to the logger `handrail.audit`."""


class Passthrough(Section):
    """What a wrapped client may send although Handrail cannot read it."""

    media: bool = False
    routes: Patterns = ()
