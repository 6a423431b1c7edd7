"""Everything about a tool that does not change from call to call."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from handrail.calls.classify import Classification, ToolClass, classify
from handrail.calls.roles import Roles, roles_for
from handrail.calls.sql.arguments import CallSql, SqlRoles, sql_roles
from handrail.calls.sql.report import SqlEffect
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
    sql: SqlRoles = SqlRoles()
    may_be_a_read: bool = False
    """Whether a call that only runs a SELECT is one, as it is unless the tool is known to do more."""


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
    server: str = "",
) -> Tool:
    """`given` are facts from a decorator, and `parameters` the names that a function takes."""
    facts = ToolFacts.model_validate(facts_about(name, policy) | dict(given or {}))
    found = classify(name, facts.capability, annotations or {}, policy.classify)
    kind = found.kind
    if kind == "unknown" and policy.classify.unknown != "block":
        kind = policy.classify.unknown
    declared = policy.capabilities.get(facts.capability or "")
    is_outbound = facts.capability in _OUTBOUND or (
        declared.outbound if declared else not facts.capability and found.verb == "send"
    )
    price = first_match(name, policy.spend.tools)
    if parameters is None and isinstance(listed := (input_schema or {}).get("properties"), Mapping):
        takes: Collection[str] | None = listed
    else:
        takes = parameters
    is_classified = any(
        name in NamePatterns(own) for own in (policy.classify.write, policy.classify.spend)
    )
    is_declared = bool(facts.capability or price) or is_classified
    # With no list of parameters, `drop_database` may have been sent a SELECT that it will ignore.
    may_ignore_sql = takes is None and not facts.sql_arg and (found.destructive or kind == "spend")
    return Tool(
        name=name,
        capability=facts.capability,
        roles=roles_for(name, facts, parameters),
        classification=found,
        kind=kind,
        counters=_counters(name, kind, found.destructive, facts.capability, policy),
        is_outbound=is_outbound,
        restores=facts.restore,
        is_listed=passes_lists(name, policy.allow, policy.deny),
        needs_approval=name in NamePatterns(policy.approval.tools),
        is_always_faked=name in NamePatterns(policy.dry_run.tools),
        max_repeats=_max_repeats(name, kind, policy),
        price=price,
        trusted=facts.trusted,
        authority=facts.authority,
        output_schema=output_schema,
        input_schema=input_schema,
        sql=sql_roles(name, facts, found.kind == "read", takes, server),
        may_be_a_read=not (is_declared or is_outbound or may_ignore_sql),
    )


def running_sql(tool: Tool, sql: CallSql, policy: Policy) -> Tool:
    """The tool as it acts in a call with this SQL."""
    effect = sql.effect
    if effect == "read":
        is_same = tool.kind == "read" or not (tool.may_be_a_read and sql.is_all)
    else:
        is_same = effect == "write" and tool.classification.kind in ("write", "spend")
    return tool if is_same else acting_as(tool, effect, policy, sql.is_all)


def acting_as(tool: Tool, effect: SqlEffect, policy: Policy, is_all: bool = False) -> Tool:
    """`is_all`: whether running the SQL is all that the call asks for."""
    found, deletes = tool.classification, effect == "delete"
    kind: ToolClass = "read" if effect == "read" else "write"
    if effect != "read" and found.kind in ("spend", "unknown") and tool.kind != "read":
        # A payment stays one, and a policy that blocks unknown tools still does.
        kind = tool.kind
    verb: str = "spend" if kind == "spend" else "update" if effect == "write" else effect
    if found.kind != "read" and (tool.capability or not is_all):
        # It may also send or create, and flow control goes by that.
        verb = found.verb
    counters = _counters(tool.name, kind, deletes, tool.capability, policy)
    # Flow control would take a whole statement for a target that the user never gave.
    destroys = found.destructive and effect != "read"
    return _variant(
        tool,
        Classification(kind, verb, destroys, f"its SQL is a {effect}"),
        tuple(counters),
        _max_repeats(tool.name, kind, policy),
    )


@lru_cache(maxsize=4096)
def _variant(tool: Tool, found: Classification, counters: tuple[str, ...], repeats: int) -> Tool:
    """The same object each time, since flow control remembers what it works out about a tool."""
    counted: dict[str, float] = dict.fromkeys(counters, 1)
    return replace(
        tool, classification=found, kind=found.kind, counters=counted, max_repeats=repeats
    )


def _max_repeats(name: str, kind: ToolClass, policy: Policy) -> int:
    loop = policy.loop
    usual = loop.max_read_repeats if kind == "read" else loop.max_repeats
    return first_match(name, loop.tools) or usual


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
