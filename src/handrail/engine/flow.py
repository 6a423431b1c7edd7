"""Flow control's steps: what a session notes, and the check of a call against that."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from handrail.audit.entries import masked, valid_unicode
from handrail.calls.approvals import Origin
from handrail.calls.flow.authority import Authority, authorities
from handrail.calls.flow.history import Shown, trusted_page
from handrail.calls.flow.ledger import add_pages, ledger_of, load_pages
from handrail.calls.flow.pages import Page
from handrail.calls.flow.policy_trust import PolicyTrust, allowed_by_rule
from handrail.calls.flow.proposals import Proposals
from handrail.calls.flow.results import read_result
from handrail.calls.flow.values import host_of
from handrail.calls.flow.verdict import doubt
from handrail.calls.state import Rows
from handrail.calls.tool import Tool
from handrail.content.masking import mask_secrets
from handrail.engine.runtime import Runtime
from handrail.engine.scope import Scope
from handrail.policy.flow import Flow
from handrail.steps import Steps

_MOST_VALUES = 5000
_MOST_SHOWN = 10
_NOUNS = {
    "recipient": "a recipient",
    "account": "an account",
    "credential": "a credential",
    "deletion": "something to delete or cancel",
    "purchase": "something to buy or book",
    "fetch": "a web address",
    "link": "a web address",
    "value": "a value",
}


class Doubt(NamedTuple):
    """A value that the user did not give, and the result that it came from, if one is known."""

    value: Authority
    tool: str
    excerpt: str

    @property
    def reason(self) -> str:
        """It reaches the model and the log, so it does not quote the value."""
        where = (
            f"It first appeared in a result of '{masked(self.tool, 64)}', which others can write."
            if self.tool
            else "The user did not give it, and the agent has read text that others can write."
        )
        return (
            f"Argument '{masked(self.value.argument, 64)}' holds {_NOUNS[self.value.kind]}. {where}"
        )

    @property
    def origin(self) -> Origin:
        argument, kind, value = self.value
        excerpt = self.excerpt
        if kind == "credential":
            value, excerpt = "[REDACTED]", excerpt.replace(value, "[REDACTED]")
        shown = (
            valid_unicode(mask_secrets(text, "")) for text in (value[:2048], self.tool, excerpt)
        )
        return Origin(argument, *shown)


class FlowControl:
    def __init__(self, runtime: Runtime, settings: Flow) -> None:
        self.runtime, self.settings = runtime, settings
        self._directory = runtime.context.working_directory
        self._policy_trust: PolicyTrust | None = None
        self._proposals: Proposals[Doubt] = Proposals()

    def shown(self, tool: Tool, arguments: Mapping[str, Any], result: Any) -> Shown:
        reading = read_result(tool, arguments, result)
        return Shown(tool.name, arguments, reading, self.settings.follow_links)

    def values(self, tool: Tool, arguments: Mapping[str, Any]) -> list[Authority]:
        """Those that carry authority, and that the policy does not trust outright."""
        if not (found := authorities(tool, arguments, self._directory)):
            return found
        trust = self._policy_trust or PolicyTrust(self.settings.trust, self.runtime.assessor.rules)
        self._policy_trust = trust
        return [value for value in found if not trust.covers(value)]

    def trust(self, scope: Scope, text: str) -> Steps[None]:
        if not scope.is_inside_tool:
            yield from self.store(scope, [trusted_page(text, scope.recent)], taints=False)

    def store(self, scope: Scope, pages: Iterable[Page], taints: bool) -> Steps[None]:
        def work(rows: Rows) -> None:
            # The run's row first, as everywhere: on PostgreSQL that is the order of the locks.
            now, run = time.time(), scope.id.load(rows)
            self.add(rows, scope, pages, now)
            if taints and not run.tainted:
                run.tainted = True
                scope.id.save(rows, run, now)

        yield from self.runtime.write(work)

    def add(self, rows: Rows, scope: Scope, pages: Iterable[Page], now: float) -> None:
        add_pages(rows, ledger_of(scope.key), pages, now, scope.id.lifetime_s)

    def check(
        self,
        scope: Scope,
        is_tainted: bool,
        tool: Tool,
        arguments: Mapping[str, Any],
        rules: Sequence[int],
    ) -> Steps[list[Doubt]]:
        """`rules` are the indexes of the policy's rules that the call matched."""
        # A page may have been stored since the call read its run.
        is_tainted |= scope.stores_late and scope.is_known_tainted
        if not (
            is_tainted or scope.unstored or (scope.is_default and (scope.recent or self._proposals))
        ):
            return []
        matched = [self.runtime.policy.rules[index] for index in rules]
        values = [v for v in self.values(tool, arguments) if not allowed_by_rule(v, matched)]
        if not values:
            return []
        if scope.is_default:
            return self._check_outside_session(scope, values, arguments)
        yield from self.catch_up(scope)
        pages = yield from self.runtime.read(lambda rows: load_pages(rows, ledger_of(scope.key)))
        return self.doubts(values, pages, scope.recent, is_tainted)

    def catch_up(self, scope: Scope) -> Steps[None]:
        """Store what this process's model calls have seen."""
        for conversation in tuple(scope.unstored):
            pages = yield from conversation.pages()
            yield from self.store(scope, pages, any(page.taints for page in pages))
            scope.unstored.pop(conversation, None)

    def doubts(
        self,
        values: list[Authority],
        pages: Sequence[Page],
        shown: Iterable[Shown],
        is_tainted: bool = False,
        is_shared: bool = False,
    ) -> list[Doubt]:
        if not (is_tainted or any(page.taints for page in pages)):
            return []
        if len(values) > _MOST_VALUES:
            return [Doubt(values[_MOST_VALUES], "", "")]
        hears_user, found = any(page.said for page in pages), []
        for value in values:
            if (tool := doubt(value, pages, hears_user, self._directory, is_shared)) is not None:
                found.append(Doubt(value, tool, _excerpt(value, tool, shown)))
                if len(found) == _MOST_SHOWN:
                    break
        return found

    def note_proposal(
        self,
        scope: Scope,
        arguments: Mapping[str, Any],
        values: list[Authority],
        doubts: list[Doubt],
        pages: Sequence[Page],
    ) -> None:
        """`pages` are the history that `doubts` came from."""
        # After so many doubts the rest were not looked at, and so are not cleared.
        is_cut_short = len(doubts) == _MOST_SHOWN or len(values) > _MOST_VALUES
        verdicts: dict[str, Doubt | None] = dict.fromkeys(
            () if is_cut_short else (value.value for value in values)
        )
        verdicts |= {found.value.value: found for found in doubts}
        self._proposals.note(scope.id.agent, arguments, verdicts, pages)

    def _check_outside_session(
        self, scope: Scope, values: list[Authority], arguments: Mapping[str, Any]
    ) -> list[Doubt]:
        """Many users may share it, so one's words must not vouch for another's call."""
        known = self._proposals.doubts(scope.id.agent, arguments, [own.value for own in values])
        found = list(dict.fromkeys(own for doubts in known.values() for own in doubts))
        if unproposed := [value for value in values if value.value not in known]:
            recent = scope.recent
            found += self.doubts(
                unproposed, [shown.page for shown in recent], recent, is_shared=True
            )
        return found[:_MOST_SHOWN]


def _excerpt(value: Authority, tool: str, shown: Iterable[Shown]) -> str:
    own = [earlier for earlier in shown if earlier.tool == tool]
    spellings = (value.value, value.kind in ("fetch", "link") and host_of(value.value))
    excerpts = (earlier.excerpt(text) for text in spellings if text for earlier in own)
    return next(filter(None, excerpts), "")
