"""Which of the policy's rules match a call. Rules are indexed, so their number does not matter."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

import msgspec

from handrail.calls.action import CallContext
from handrail.calls.conditions import (
    PathPattern,
    ancestors,
    argument_passes,
    command_pattern,
    domain_keys,
    fold_path,
    sql_passes,
)
from handrail.calls.risk import Assessment
from handrail.calls.sql.report import TableUse
from handrail.policy import Policy
from handrail.policy.base import NamePatterns
from handrail.policy.capabilities import CallRule, Effect


class Subject(NamedTuple):
    """One thing that a call touches. A call with several is judged for each."""

    kind: Literal["call", "path", "host", "command", "sql"]
    value: str = ""
    written: str = ""
    """A path before its links were resolved."""
    is_recursive: bool = False
    only_named: tuple[str, ...] = ()
    """If given, below the path only what has a name like one of these is touched."""
    sql: TableUse | None = None


class CompiledRule(msgspec.Struct, eq=False):
    index: int
    effect: Effect
    rule: CallRule
    tools: NamePatterns | None
    paths: list[PathPattern]
    commands: list[re.Pattern[str]]
    is_about_sql: bool

    def touches(self, subject: Subject) -> bool:
        if self.is_about_sql:
            return subject.sql is not None and sql_passes(subject.sql, self.rule)
        if self.commands:
            return any(pattern.match(subject.value) for pattern in self.commands)
        if not self.paths:
            return True
        real = fold_path(subject.value)
        if any(pattern.matches(real) for pattern in self.paths):
            return True
        # A restriction also holds for a link by that name, and for a folder taken whole.
        return self.effect != "allow" and any(
            pattern.matches(fold_path(subject.written))
            or (subject.is_recursive and pattern.has_file_under(real, subject.only_named))
            for pattern in self.paths
        )

    def holds(self, call: Assessment) -> bool:
        rule, allows = self.rule, self.effect == "allow"
        if rule.sensitive_data and not any(kind in call.sensitive for kind in rule.sensitive_data):
            return False
        return not rule.args or all(
            argument_passes(call.arguments, path, test, allows, call.recipients)
            for path, test in rule.args.items()
        )


class RuleSet:
    """The rules for one capability and tool."""

    def __init__(self, rules: list[CompiledRule]) -> None:
        self.restricts = any(rule.effect != "allow" and not rule.is_about_sql for rule in rules)
        self.about_sql = [rule for rule in rules if rule.is_about_sql]
        self.is_allow_list = any(r.effect == "allow" and (r.paths or r.rule.domains) for r in rules)
        self.tested_arguments = sorted({path for r in rules for path in r.rule.args or ()})
        self._general: list[CompiledRule] = []
        self._by_key: dict[str, list[CompiledRule]] = defaultdict(list)
        self._below: dict[str, list[CompiledRule]] = defaultdict(list)
        for rule in rules:
            keys = {pattern.base for pattern in rule.paths}
            for folder in {above for base in keys for above in ancestors(base)}:
                self._below[folder].append(rule)
            keys.update(rule.rule.domains or (), map(_program, rule.rule.commands or ()))
            for key in keys:
                self._by_key[key].append(rule)
            if not keys:
                self._general.append(rule)

    def winner(self, subject: Subject, call: Assessment) -> CompiledRule | None:
        """Any matching deny, else the first match."""
        candidates = set(self._general)
        for key in _keys(subject) if self._by_key else ():
            if key in self._by_key:
                candidates.update(self._by_key[key])
        if subject.is_recursive:
            candidates.update(self._below.get(fold_path(subject.value), ()))
        matching = [r for r in candidates if r.touches(subject) and r.holds(call)]
        if len(matching) == 1:
            return matching[0]
        return min(matching, key=lambda rule: (rule.effect != "deny", rule.index), default=None)


class RuleBook:
    def __init__(self, policy: Policy, context: CallContext) -> None:
        self._rules = [
            _compile(index, rule, context.working_directory)
            for index, rule in enumerate(policy.rules)
            if rule.environment in (None, context.environment)
        ]
        self.for_tool = lru_cache(maxsize=4096)(self._for_tool)
        self.lifts_credentials = any(rule.paths and rule.max_risk == 100 for rule in policy.rules)
        allowed = (rule.rule.domains or () for rule in self._rules if rule.effect == "allow")
        self._allowed_domains = {domain for domains in allowed for domain in domains}

    def allows_host(self, host: str) -> bool:
        """Whether an allow rule names it."""
        return not self._allowed_domains.isdisjoint(domain_keys(host))

    def _for_tool(self, capability: str | None, tool: str | None) -> RuleSet:
        """With no `tool`, the rules that a shell command's files and hosts answer to."""
        return RuleSet(
            [
                rule
                for rule in self._rules
                if rule.rule.capability in (None, capability)
                and (rule.tools is None or (tool is not None and tool in rule.tools))
            ]
        )


def _compile(index: int, rule: CallRule, directory: str) -> CompiledRule:
    paths: list[PathPattern] = []
    for pattern in rule.paths or ():
        written, real = PathPattern.forms(pattern, directory)
        paths += [real] if rule.effect == "allow" or written == real else [written, real]
    tools = NamePatterns(rule.tools) if rule.tools else None
    commands = [command_pattern(pattern) for pattern in rule.commands or ()]
    return CompiledRule(index, rule.effect, rule, tools, paths, commands, rule.is_about_sql)


def _program(pattern: str) -> str:
    first = "".join(pattern.split()[:1])
    return "*" if "*" in first or "?" in first else first


def _keys(subject: Subject) -> Iterable[str]:
    if subject.kind == "path":
        real, written = fold_path(subject.value), fold_path(subject.written)
        return ancestors(real) if real == written else [*ancestors(real), *ancestors(written)]
    if subject.kind == "host":
        return domain_keys(subject.value)
    return (subject.value.partition(" ")[0], "*") if subject.kind == "command" else ()
