"""What the analysis reports."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from handrail.policy.capabilities import StatementKind

SqlEffect = Literal["read", "write", "delete"]
SQL_HAZARD_RISK = 70


class TableUse(NamedTuple):
    """One kind of statement, and what it acts on."""

    statement: StatementKind
    tables: tuple[str, ...] | None = ()
    """In lower case, with the schema if one is written. None means that it could be any table."""
    is_guess: bool = False
    """Whether `tables` are merely all the names in SQL that could not be followed."""


UNKNOWN_FUNCTION = TableUse("other", (), True)


class SqlReport(NamedTuple):
    """What some statements would do."""

    uses: tuple[TableUse, ...] = ()
    hazards: tuple[str, ...] = ()
    """Reasons to ask. None quotes the text, which might hold a secret."""
    is_parsed: bool = True

    @property
    def effect(self) -> SqlEffect:
        kinds = {use.statement for use in self.uses}
        if not kinds.isdisjoint(("delete", "drop", "truncate")):
            return "delete"
        return "read" if kinds == {"select"} and self.is_parsed else "write"

    @property
    def may_be_mistyped_read(self) -> bool:
        return not self.is_parsed and all(u.statement in ("select", "other") for u in self.uses)


def unknowable(reason: str) -> SqlReport:
    """For SQL that could do anything."""
    return SqlReport(tuple(TableUse(kind, None) for kind in get_args(StatementKind)), (reason,))


def combined(reports: Iterable[SqlReport]) -> SqlReport:
    parts = list(reports)
    return SqlReport(
        tuple(dict.fromkeys(use for part in parts for use in part.uses)),
        tuple(dict.fromkeys(hazard for part in parts for hazard in part.hazards)),
        all(part.is_parsed for part in parts),
    )
