"""Rules that can never decide a call."""

from collections.abc import Callable, Iterator, Sequence

from handrail.calls.conditions import command_pattern, domain_keys, is_inside
from handrail.calls.tool import passes_lists
from handrail.policy import Policy
from handrail.policy.base import NamePatterns
from handrail.policy.capabilities import ArgumentTest, CallRule


def dead_rules(policy: Policy) -> Iterator[tuple[int, str]]:
    """Each one's number, from 1, and the reason. It errs towards saying nothing."""
    for index, rule in enumerate(policy.rules):
        if reason := _impossible(rule, policy) or _shadowed(index, policy.rules):
            yield index + 1, reason


def _impossible(rule: CallRule, policy: Policy) -> str | None:
    for path, test in (rule.args or {}).items():
        if _contradicts_itself(test):
            return f"No value of '{path}' passes its test."
    names = rule.tools or ()
    if names and all(
        _is_plain(name) and not passes_lists(name, policy.allow, policy.deny) for name in names
    ):
        return "The policy's allow and deny lists rule out its tools first."
    return None


def _contradicts_itself(test: ArgumentTest) -> bool:
    is_empty_range = test.min is not None and test.max is not None and test.min > test.max
    is_unlisted = (
        "equals" in test.model_fields_set and test.one_of and test.equals not in test.one_of
    )
    return bool(is_empty_range or is_unlisted)


def _shadowed(index: int, rules: Sequence[CallRule]) -> str | None:
    """Any matching deny wins, else the first match."""
    rank = rules[index].effect != "deny", index
    for number, other in enumerate(rules):
        if (other.effect != "deny", number) < rank and _covers(other, rules[index]):
            why = "denies" if other.effect == "deny" else "comes first and matches"
            return f"Rule {number + 1} {why} every call that it would match."
    return None


def _covers(wide: CallRule, narrow: CallRule) -> bool:
    # An allow rule matches less: it needs every value to pass, and the path's real place.
    is_as_eager = wide.effect != "allow" or narrow.effect == "allow"
    return (
        wide.capability in (None, narrow.capability)
        and wide.environment in (None, narrow.environment)
        and (
            wide.args is None
            or (is_as_eager and all(t == (narrow.args or {}).get(p) for p, t in wide.args.items()))
        )
        and _each(wide.tools, narrow.tools, _has_tool)
        and _each(wide.paths, narrow.paths, _has_path)
        and _each(
            wide.domains,
            narrow.domains,
            lambda own, host: any(key in own for key in domain_keys(host)),
        )
        and _each(
            wide.commands,
            narrow.commands,
            lambda own, line: any(command_pattern(p).match(line) and "?" not in p for p in own),
        )
        and _each(wide.statements, narrow.statements, lambda own, kind: kind in own)
        and (wide.tables is None or is_as_eager)
        and _each(wide.tables, narrow.tables, lambda own, table: table in own)
        and _each(wide.sensitive_data, narrow.sensitive_data, lambda own, kind: kind in own)
    )


def _each(
    wide: Sequence[str] | None,
    narrow: Sequence[str] | None,
    has: Callable[[Sequence[str], str], bool],
) -> bool:
    return (
        wide is None
        or wide == narrow
        or (narrow is not None and all(has(wide, item) for item in narrow))
    )


def _has_tool(patterns: Sequence[str], name: str) -> bool:
    is_simple = not any(pattern.startswith("!") or "?" in pattern for pattern in patterns)
    return (
        not name.startswith("!")
        and (is_simple or _is_plain(name))
        and name in NamePatterns(patterns)
    )


def _has_path(patterns: Sequence[str], path: str) -> bool:
    return any(
        is_inside(path, own) or path.removeprefix("./") == own.removeprefix("./")
        for own in patterns
    )


def _is_plain(name: str) -> bool:
    return not any(mark in name for mark in "*?!")
