"""Everything about a tool that does not change from call to call."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from handrail.calls.classify import Classification, ToolClass, classify
from handrail.calls.roles import Roles, roles_for
from handrail.policy import Policy
from handrail.policy.base import NamePatterns
from handrail.policy.capabilities import ToolFacts
from handrail.policy.operations import ToolPrice

_MUTATION_COUNTERS = {
    "deletes": ("*delete*", "*remove*", "*destroy*", "*drop*", "*truncate*", "*purge*", "*_rm",
                "rm_*", "*wipe*", "!*dropbox*", "!*dropdown*"),
    "emails": ("*email*", "*_send_mail*", "*sendmail*", "*_mail_*", "*message_send*",
               "*send_message*"),
}  # fmt: skip
_OUTBOUND = ("network.request", "email.send", "message.send", "repository.write")


class Tool(msgspec.Struct, eq=False):
    name: str
    capability: str | None
    roles: Roles
    classification: Classification
    kind: ToolClass
    """The class that it is treated as. It stays `unknown` only where such tools are blocked."""
    counters: dict[str, float]
    """What one call adds to the counters."""
    is_outbound: bool
    restores: bool
    is_listed: bool
    """Whether the policy's own `allow` and `deny` let it through."""
    needs_approval: bool
    is_always_faked: bool
    max_repeats: int
    price: ToolPrice | None
    trusted: bool | tuple[str, ...]
    authority: tuple[str, ...] | None
    output_schema: Mapping[str, Any] | None = None
    input_schema: Mapping[str, Any] | None = None
    is_recursive: bool = False
    """Whether it reads everything below a folder that it is given, as a search does."""


def facts_about(name: str, policy: Policy) -> dict[str, Any]:
    """What the policy's `tools` block says. Where patterns disagree, the first wins."""
    facts: dict[str, Any] = {}
    for pattern, own in policy.tools.items():
        if name in NamePatterns([pattern]):
            facts = own.model_dump(exclude_unset=True) | facts
    return facts


def passes_lists(name: str, allow: Collection[str], deny: Collection[str]) -> bool:
    return name not in NamePatterns(deny) and (not allow or name in NamePatterns(allow))


def describe_tool(
    name: str,
    policy: Policy,
    *,
    given: Mapping[str, Any] | None = None,
    parameters: Collection[str] | None = None,
    annotations: Mapping[str, Any] | None = None,
    output_schema: Mapping[str, Any] | None = None,
    input_schema: Mapping[str, Any] | None = None,
) -> Tool:
    """`given` are facts from a decorator, and `parameters` the names that a function takes."""
    facts = ToolFacts.model_validate(facts_about(name, policy) | dict(given or {}))
    found = classify(name, facts.capability, annotations or {}, policy.classify)
    kind = found.kind
    if kind == "unknown" and policy.classify.unknown != "block":
        kind = policy.classify.unknown
    declared = policy.capabilities.get(facts.capability or "")
    loop = policy.loop
    return Tool(
        name=name,
        capability=facts.capability,
        roles=roles_for(name, facts, parameters),
        classification=found,
        kind=kind,
        counters=_counters(name, kind, found.destructive, facts.capability, policy),
        is_outbound=facts.capability in _OUTBOUND
        or (declared.outbound if declared else not facts.capability and found.verb == "send"),
        restores=facts.restore,
        is_listed=passes_lists(name, policy.allow, policy.deny),
        needs_approval=name in NamePatterns(policy.approval.tools),
        is_always_faked=name in NamePatterns(policy.dry_run.tools),
        max_repeats=first_match(name, loop.tools)
        or (loop.max_read_repeats if kind == "read" else loop.max_repeats),
        price=first_match(name, policy.spend.tools),
        trusted=facts.trusted,
        authority=facts.authority,
        output_schema=output_schema,
        input_schema=input_schema,
    )


def first_match(name: str, by_pattern: Mapping[str, Any]) -> Any:
    return next((v for pattern, v in by_pattern.items() if name in NamePatterns([pattern])), None)


def _counters(
    name: str, kind: ToolClass, destructive: bool, capability: str | None, policy: Policy
) -> dict[str, float]:
    counted = {"tool_calls"}
    lists = dict(policy.counters)
    if kind != "read":
        lists = _MUTATION_COUNTERS | lists
        counted.add("writes")
        counted.update(["deletes"] * destructive, ["emails"] * (capability == "email.send"))
    counted.update(counter for counter, names in lists.items() if name in NamePatterns(names))
    return dict.fromkeys(sorted(counted), 1)
