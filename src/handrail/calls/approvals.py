"""The approval queue and its grants, as operations on a store's rows."""

import hashlib
import secrets
import time
from typing import Any, Literal

import msgspec
from msgspec.structs import asdict, astuple, replace

from handrail.calls.approvers import authenticate_approver
from handrail.calls.state import Rows, dump, load, load_all, parse
from handrail.content.masking import mask
from handrail.errors import GuardError
from handrail.sealing import StateKey

Status = Literal["pending", "approved", "denied", "expired", "consumed"]
Scope = Literal["once", "action", "tool", "capability"]

_RETRY_WITHIN_S = 15 * 60
_KEEP_S = 30 * 86400
_LONGEST_GRANT_MINUTES = 1440


class Origin(msgspec.Struct):
    """A value that flow control doubts. `tool` and `excerpt` are empty where they are not known."""

    argument: str
    value: str
    tool: str = ""
    excerpt: str = ""


class Request(msgspec.Struct):
    """A call, or a piece of content, that waits for a person."""

    tool: str
    args_hash: str
    arguments: dict[str, Any]
    """As the approver sees them: only secrets are masked."""
    agent: str
    run_id: str
    is_run_bound: bool
    capability: str | None
    environment: str
    working_directory: str
    reasons: tuple[str, ...] = ()
    risk_score: int = 0
    strong: bool = False
    is_listed: bool = False
    """Whether `approval.tools` asked for it, which leaves until expiry for the retry."""
    upstream: str | None = None
    editable: tuple[str, ...] = ()
    """The arguments that an approver may set."""
    origins: tuple[Origin, ...] = ()

    id: str = ""
    status: Status = "pending"
    created_at: float = 0
    expires_at: float = 0
    decided_by: str | None = None
    note: str | None = None
    edits: dict[str, Any] | None = None

    def key(self, scope: Scope) -> str:
        """Identifies the calls that an approval of this scope covers."""
        exact = [self.tool, self.capability, self.args_hash]
        covers: dict[Scope, list[Any]] = {
            "once": [*exact, self.run_id if self.is_run_bound else None, self.strong],
            "action": exact,
            # Leave to use a tool is not leave to aim it wherever a result says.
            "tool": [self.tool, self.capability, bool(self.origins)],
            "capability": [self.capability, bool(self.origins)],
        }
        place = [self.environment, self.working_directory, self.upstream]
        binding = [scope, self.agent, *place, *covers[scope]]
        return hashlib.sha256(dump(binding)).hexdigest()


class Grant(msgspec.Struct):
    """Standing permission for similar calls."""

    id: str
    scope: Scope
    subject: str
    agent: str
    granted_by: str
    strong: bool
    expires_at: float
    key: str
    upstream: str | None = None


class _Private(msgspec.Struct):
    """The parts of a request that are stored only sealed."""

    arguments: dict[str, Any]
    origins: tuple[Origin, ...]
    note: str | None
    edits: dict[str, Any] | None


class _Stored(Request):
    """Its own fields are masked as in the log, for an operator who does not have the key."""

    sealed: bytes = b""


class Queue:
    """The requests and grants in one transaction. Without the `key`, requests come masked."""

    def __init__(self, rows: Rows, key: StateKey | None) -> None:
        self._rows, self._key, self._now = rows, key, time.time()

    def find(self, wanted: Request) -> Request | Grant | None:
        """What already answers for this call. A denial outranks any grant."""
        own = load(self._rows, f"asked/{wanted.key('once')}", str)
        request = self.lookup(own) if own else None
        if request and (
            self._now >= request.expires_at or request.status in ("consumed", "expired")
        ):
            request = None
        if request and request.status != "pending":
            return request
        scopes: tuple[Scope, ...] = ("action", "tool", "capability")
        grants = (load(self._rows, f"grant/{wanted.key(scope)}", Grant) for scope in scopes)
        return next((g for g in grants if g and (g.strong or not wanted.strong)), request)

    def create(self, request: Request, masked_arguments: dict[str, Any], ttl_s: float) -> Request:
        request = replace(
            request,
            id=f"apr_{secrets.token_hex(8)}",
            created_at=self._now,
            expires_at=self._now + ttl_s,
        )
        self.index(request)
        self.save(request, masked_arguments)
        return request

    def consume(self, permit: Request | Grant) -> bool:
        """Use the permission up. False if another call got there first, or it has lapsed."""
        if isinstance(permit, Grant):
            return load(self._rows, f"grant/{permit.key}", Grant) is not None
        request = self.get(permit.id)
        if request.status != "approved":
            return False
        self.save(replace(request, status="consumed"))
        return True

    def lookup(self, request_id: str) -> Request | None:
        stored = load(self._rows, f"approval/{request_id}", _Stored)
        return stored and self._opened(stored)

    def get(self, request_id: str) -> Request:
        if (request := self.lookup(request_id)) is None:
            raise _problem(
                f"There is no request {request_id}.", "List them with `handrail approvals`."
            )
        return request

    def requests(self) -> list[Request]:
        """Oldest first."""
        found = map(self._opened, load_all(self._rows, "approval/", _Stored))
        return sorted(found, key=lambda request: request.created_at)

    def pending(self) -> list[Request]:
        """Oldest first. Unlike `requests`, it does not read a month of decided ones."""
        asked = map(self.lookup, load_all(self._rows, "asked/", str))
        found = (request for request in asked if request and request.status == "pending")
        return sorted(found, key=lambda request: request.created_at)

    def grants(self) -> list[Grant]:
        return load_all(self._rows, "grant/", Grant)

    def deny(self, request_id: str, by: str, note: str | None = None) -> Request:
        """An approval that has not been used yet can still be taken back this way."""
        request = self._undecided(request_id, by, ("pending", "approved"))
        request.status, request.decided_by, request.note = "denied", by, note
        self.save(request)
        return request

    def approve(
        self, request_id: str, by: str, note: str | None = None, scope: Scope = "once",
        minutes: int = 15, edits: dict[str, Any] | None = None, token: str | None = None,
    ) -> Request:  # fmt: skip
        request = self._undecided(request_id, by, ("pending",))
        approver = authenticate_approver(self._rows, token) if token else None
        if request.strong and not (approver and approver.can_strong):
            raise _problem(
                "This call needs strong approval.",
                "Give the token of an approver made with `handrail approvers add NAME --strong`.",
            )
        if problem := edit_problem(request, edits or {}):
            raise problem
        request.decided_by, request.note = approver.name if approver else by, note
        request.status, request.edits = "approved", edits or None
        if scope != "once":
            self._grant(request, scope, minutes)
            request.status = "consumed"
        elif not request.is_listed:
            request.expires_at = self._now + _RETRY_WITHIN_S
            self.index(request)
        self.save(request)
        return request

    def reopen(self, approved: Request, reasons: tuple[str, ...], ttl_s: float) -> Request | None:
        """Put back a request whose edit cannot run. None if it has changed since it was read."""
        request = self.get(approved.id)
        if request != approved:
            return None
        request.status, request.reasons, request.expires_at = "pending", reasons, self._now + ttl_s
        request.edits = request.decided_by = request.note = None
        self.index(request)
        self.save(request)
        return request

    def revoke(self, grant_id: str) -> None:
        grant = next((grant for grant in self.grants() if grant.id == grant_id), None)
        if grant is None:
            raise _problem(
                f"There is no grant {grant_id}.", "List them with `handrail approvals --all`."
            )
        self._rows.delete(f"grant/{grant.key}")

    def revoke_all_by(self, name: str) -> None:
        for grant in self.grants():
            if grant.granted_by == name:
                self._rows.delete(f"grant/{grant.key}")
        for request in self.requests():
            if request.status == "approved" and request.decided_by == name:
                self.save(replace(request, status="expired"))

    def index(self, request: Request) -> None:
        """Let a repeat of the call find the request, until it expires."""
        self._rows.put(f"asked/{request.key('once')}", dump(request.id), request.expires_at)

    def save(self, request: Request, masked_arguments: dict[str, Any] | None = None) -> None:
        """`masked_arguments` are given the first time only, and only by a holder of the key."""
        row = f"approval/{request.id}"
        stored = _Stored(**asdict(request), sealed=b"")
        earlier = load(self._rows, row, _Stored) if masked_arguments is None else None
        if self._key and (earlier is None or self._private(earlier)):
            private = _Private(request.arguments, request.origins, request.note, request.edits)
            stored.sealed, stored.edits = self._key.seal(row, dump(private)), None
            stored.arguments = earlier.arguments if earlier else masked_arguments or {}
            stored.origins = tuple(Origin(own.argument, "", own.tool) for own in request.origins)
        elif earlier:
            stored.sealed, stored.reasons = earlier.sealed, earlier.reasons
            if request.edits != earlier.edits and mask(request.edits) != request.edits:
                raise _problem(
                    "The edit holds a private value, and this process lacks the key to encrypt it.",
                    "Give it the agents' vault key, as HANDRAIL_VAULT_KEY or `state.vault_key_env`.",
                )
        stored.note = request.note and mask(request.note)
        self._rows.put(row, dump(stored), request.expires_at + _KEEP_S)

    def _opened(self, stored: _Stored) -> Request:
        request = Request(*astuple(stored)[:-1])
        if private := self._private(stored):
            request.arguments, request.origins = private.arguments, private.origins
            # A decision that was made without the key is in the open fields.
            request.note, request.edits = private.note or stored.note, private.edits or stored.edits
        elif stored.sealed:
            request.reasons += (
                "Its values are masked here, because this process lacks the vault key.",
            )
        if request.status in ("pending", "approved") and self._now >= request.expires_at:
            request.status = "expired"
        return request

    def _private(self, stored: _Stored) -> _Private | None:
        if not (self._key and stored.sealed):
            return None
        return parse(self._key.open(f"approval/{stored.id}", stored.sealed), _Private)

    def _grant(self, request: Request, scope: Scope, minutes: int) -> None:
        subjects = {"action": request.tool, "tool": request.tool, "capability": request.capability}
        if not (subject := subjects.get(scope)):
            raise _problem(f"This call cannot be granted by {scope}.", "Use once, action or tool.")
        if not 1 <= minutes <= _LONGEST_GRANT_MINUTES:
            raise _problem("A grant lasts from 1 to 1440 minutes.", "Choose a time in that range.")
        if request.edits:
            raise _problem("An edit applies to one call.", "Approve it once, or grant it unedited.")
        key, expires = request.key(scope), self._now + 60 * minutes
        grant = Grant(
            f"grt_{secrets.token_hex(8)}", scope, subject, request.agent, request.decided_by or "",
            request.strong, expires, key, request.upstream,
        )  # fmt: skip
        self._rows.put(f"grant/{key}", dump(grant), expires)

    def _undecided(self, request_id: str, by: str, statuses: tuple[Status, ...]) -> Request:
        if not (isinstance(by, str) and by.strip()):
            raise _problem("The decision is anonymous.", "Say who makes it.")
        request = self.get(request_id)
        if request.status not in statuses:
            raise _problem(
                f"Request {request_id} is already {request.status}.", "There is nothing to decide."
            )
        return request


def edit_problem(request: Request, edits: dict[str, Any]) -> GuardError | None:
    """A misspelt name would leave the value that the approver meant to change as it was."""
    unknown = next((name for name in edits if name not in request.editable), None)
    if unknown is None:
        return None
    names = mask(", ".join(request.editable))
    return _problem(
        f"'{mask(request.tool)}' has no argument {mask(unknown)[:64]!r} to edit.",
        f"Use one of: {names}." if names else "Approve it unedited, or deny it.",
    )


def _problem(cause: str, fix: str) -> GuardError:
    return GuardError("INVALID_ARGUMENTS", cause, fix)
