"""Rules and risk together: from a call to a decision."""

import glob
import os
from collections.abc import Collection
from itertools import islice
from typing import TYPE_CHECKING

from handrail.calls.action import Action, CallContext
from handrail.calls.classify import only_looks
from handrail.calls.risk import Assessment
from handrail.calls.roles import Targets, resolve
from handrail.calls.rules import CompiledRule, RuleBook, RuleSet, Subject
from handrail.calls.sensitive import sensitive_kinds
from handrail.calls.sensitive_paths import is_credential_path, is_persistence_path
from handrail.calls.sql.arguments import CallSql
from handrail.calls.sql.report import SQL_HAZARD_RISK, SqlReport, TableUse
from handrail.calls.tool import Tool
from handrail.content.masking import mask
from handrail.policy import Policy
from handrail.policy.capabilities import BASELINE_RISK, CallRule, Effect

if TYPE_CHECKING:
    from handrail.calls.shell import FileUse

_STREAMS = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/zero")
_MOST_GLOB_MATCHES = 2000
_PHRASES: dict[Effect, str] = {"allow": "allows", "ask": "asks about", "deny": "denies"}


class Assessor:
    """`own_paths` are Handrail's policy and state, which no agent may change."""

    def __init__(self, policy: Policy, context: CallContext, own_paths: Collection[str]) -> None:
        self.rules = RuleBook(policy, context)
        self._policy, self._context = policy, context
        self._own_paths = {os.path.realpath(path) for path in own_paths}
        self._policy_file = os.path.realpath(policy.file) if policy.file else None
        self._own_folders = tuple(f"{path}/" for path in self._own_paths)
        self._is_strict = policy.has_capability_keys
        self._default: Effect = policy.defaults.effect if self._is_strict else "allow"

    def assess(
        self, tool: Tool, action: Action, targets: Targets, sql: CallSql | None = None
    ) -> Assessment:
        """Also fills in `action.paths`."""
        capability = tool.capability or ""
        declared = self._policy.capabilities.get(capability)
        found = Assessment(
            self._policy.risk,
            self._is_strict,
            baseline=declared.risk if declared else BASELINE_RISK.get(capability, 0),
            is_scored=bool(capability),
            is_outbound=tool.is_outbound or bool(targets.hosts),
            sensitive=sensitive_kinds(action.arguments),
            arguments=action.arguments,
            recipients=tool.roles.recipients,
            in_production=self._context.environment == "production",
        )
        rules = self.rules.for_tool(tool.capability, tool.name)
        for name, report in sql.reports if sql else ():
            self._assess_sql(found, rules, name, report)
        if not sql and (not capability or not any(targets)):
            self._apply(found, rules, Subject("call"), f"the tool '{mask(tool.name)}'")
        use = capability.removeprefix("filesystem.") if capability else tool.classification.verb
        for name, path in targets.paths:
            written, real = resolve(path, self._context.working_directory)
            action.paths += (real,)
            descends = use == "delete" or tool.is_recursive
            subject = Subject("path", real, written, descends and os.path.isdir(real))
            what = f"the path in argument '{name}'"
            rule = self._apply(found, rules, subject, what) if capability else None
            may_write = real == self._policy_file and not capability and not only_looks(tool.name)
            self._weigh_path(found, subject, "write" if may_write else use, what, rule)
        for name, host in targets.hosts if capability else ():
            self._apply(found, rules, Subject("host", host), f"the host in argument '{name}'")
        for name, line in targets.commands:
            self._assess_line(found, rules if capability else None, name, line)
        return found

    def _apply(
        self,
        found: Assessment,
        rules: RuleSet,
        subject: Subject,
        what: str,
        by_default: bool | None = None,
    ) -> CompiledRule | None:
        """`by_default` is given for what a command reaches: whether `defaults.effect` covers it."""
        rule = rules.winner(subject, found)
        if by_default is None:
            found.accept_up_to(rule.rule.max_risk if rule else None)
        if rule:
            given = (
                _conditions(rule.rule, found) if rule.rule.args or rule.rule.sensitive_data else ""
            )
            found.rule(rule.effect, f"Rule {rule.index + 1} {_PHRASES[rule.effect]} {what}{given}.")
            found.matched.append(rule.index)
        elif by_default is not False and self._default != "allow":
            limits = "".join(f" with this '{path}'" for path in rules.tested_arguments[:3])
            found.rule(self._default, f"No rule allows {what}{limits}.")
        return rule

    def _assess_sql(self, found: Assessment, rules: RuleSet, name: str, report: SqlReport) -> None:
        where = f"in argument '{mask(name)[:64]}'"
        for use in report.uses or [TableUse("other")]:
            self._apply(found, rules, Subject("sql", sql=use), _described(use, where))
        found.floors += [(SQL_HAZARD_RISK, f"The SQL {where}: {why}.") for why in report.hazards]
        if not report.is_parsed:
            found.notes.append(f"The SQL {where} could not be parsed. Check its syntax.")

    def _weigh_path(
        self,
        found: Assessment,
        subject: Subject,
        use: str,
        what: str,
        rule: CompiledRule | None,
        may_filter: bool = False,
    ) -> None:
        real, written = subject.value, subject.written
        changes = use not in ("read", "unknown")
        inside = f"{real.rstrip('/')}/"
        holds_own = (
            subject.is_recursive
            and use == "delete"
            and any(p.startswith(inside) for p in self._own_paths)
        )
        if holds_own and may_filter and f"{self._context.working_directory}/".startswith(inside):
            # Deleting all of the working directory is denied outright, so this is `find` with a test.
            found.doubts.append(
                f"Deleting under {what} could reach Handrail's own policy or state."
            )
        elif (
            holds_own
            or real.startswith(self._own_folders)
            or (real in self._own_paths and (use != "read" or real != self._policy_file))
        ):
            found.hard_denials.append(f"Handrail's own policy or state is at {what}.")
        if is_credential_path(real) or (written != real and is_credential_path(written)):
            names_it = rule and any(not p.rest and p.matches(real) for p in rule.paths)
            if not (names_it and rule and rule.rule.max_risk == 100):
                found.hard_denials.append(f"Credentials are kept at {what}.")
        if changes and (is_persistence_path(real) or is_persistence_path(written)):
            found.floors.append((70, f"Changing {what} alters what runs later."))

    def _assess_line(self, found: Assessment, rules: RuleSet | None, name: str, line: str) -> None:
        """With no `rules` the argument only looks like a command, and only hard denials apply."""
        from handrail.calls.shell import CREDENTIAL_DENIAL, analyse

        report = analyse(line, self._context.working_directory, os.path.expanduser("~"))
        where = f"in argument '{name}'"
        # Where every file is known, each is judged below, and a rule may lift this denial for one.
        is_liftable = not report.has_unknown_files and any(
            is_credential_path(f.path) for f in report.files
        )
        denials = [
            why
            for why in report.denials
            if not (is_liftable and why == CREDENTIAL_DENIAL and self.rules.lifts_credentials)
        ]
        found.hard_denials += [f"The command {where} is never allowed: {why}." for why in denials]
        found.is_outbound |= report.outbound
        if rules is not None:
            accepted = report.routine_floors if self._policy.risk.accept_routine else ()
            found.floors += [
                (floor, f"The command {where}: {why}.")
                for floor, why in report.floors
                if (floor, why) not in accepted
            ]
            for command in report.commands or [""]:
                program = mask(command.partition(" ")[0])[:40]
                self._apply(found, rules, Subject("command", command), f"`{program}` {where}")
            if report.is_opaque:
                found.doubts.append(f"What the command {where} runs cannot be told from its text.")
            network = self.rules.for_tool("network.request", None)
            for host in report.hosts:
                what = f"a host {where}"
                self._apply(found, network, Subject("host", host), what, network.is_allow_list)
            for use in report.sql if rules.about_sql else ():
                subject, what = Subject("sql", sql=use), _described(use, where)
                self._apply(found, RuleSet(rules.about_sql), subject, what, by_default=False)
        for file in report.files:
            self._assess_file(found, file, f"a path {where}")
        uses = ("read", "write", "delete") if report.changes_unknown_files else ("read",)
        if rules is not None and report.has_unknown_files and self._guards_files(uses):
            found.doubts.append(
                f"Which files the command {where} uses cannot be told from its text."
            )

    def _assess_file(self, found: Assessment, file: "FileUse", what: str) -> None:
        """A path rule holds however the file is reached."""
        rules = self.rules.for_tool(f"filesystem.{file.use}".replace("unknown", "read"), None)
        paths = [file.path]
        if file.is_glob:
            paths = list(islice(glob.iglob(file.path), _MOST_GLOB_MATCHES + 1)) or paths
            if len(paths) > _MOST_GLOB_MATCHES:
                found.doubts.append(f"A pattern for {what} matches too many files to check.")
        for path in paths:
            if path in _STREAMS or "\0" in path:
                continue
            written, real = resolve(path, self._context.working_directory)
            subject = Subject("path", real, written, file.recursive, file.only_named)
            is_known = file.use != "unknown"
            if is_known or os.path.lexists(real) or is_credential_path(real):
                # Listing a folder, as `ls` does, reads no file.
                is_listing = file.use == "read" and not file.recursive and os.path.isdir(real)
                by_default = is_known and rules.is_allow_list and not is_listing
                rule = self._apply(found, rules, subject, what, by_default)
                self._weigh_path(found, subject, file.use, what, rule, may_filter=True)

    def _guards_files(self, uses: tuple[str, ...]) -> bool:
        sets = (self.rules.for_tool(f"filesystem.{use}", None) for use in uses)
        return any(
            rules.restricts or (rules.is_allow_list and self._default != "allow") for rules in sets
        )


def _described(use: TableUse, where: str) -> str:
    what = "other SQL" if use.statement == "other" else use.statement.upper()
    table = f" on '{mask(use.tables[0])[:64]}'" if use.tables and not use.is_guess else ""
    return f"{what}{table} {where}"


def _conditions(rule: CallRule, found: Assessment) -> str:
    tested = [f"argument '{path}'" for path in rule.args or ()]
    kinds = (kind for kind in rule.sensitive_data or () if kind in found.sensitive)
    tested += [f"{kind} in argument '{found.sensitive[kind]}'" for kind in kinds]
    return f", given {' and '.join(tested)}"
