"""The same tools, misused on purpose: a dry run, a loop, a cap, an approval and a forgery."""

from collections.abc import Iterator
from pathlib import Path

from handrail.audit import verify_audit_file
from handrail.audit.chain import Verification
from handrail.engine.outcomes import CallResult
from handrail.errors import ApprovalPending
from handrail.tooling.demo.shop import open_shop

Scene = tuple[str, str, CallResult]
"""The control, what was tried, and what came of it."""


def exercise(folder: Path) -> Iterator[Scene]:
    rehearsal = open_shop(folder, mode="dry-run")
    small_refund = ("refund_order", {"order_id": "A-2001", "amount": 80})
    yield "Dry run", "Refund $80 in dry-run mode", rehearsal.call_many([small_refund])[0]

    guard = open_shop(folder)
    repeated = guard.new_session().call_many([small_refund] * 3)
    yield "Loop", "The same refund a third time", repeated[-1]

    emails = [("send_email", {"to": f"buyer{n}@example.com", "body": "Sale!"}) for n in range(4)]
    yield "Cap", "A fourth e-mail in one run", guard.new_session().call_many(emails)[-1]

    session = guard.new_session()
    large_refund = ("refund_order", {"order_id": "A-2002", "amount": 400})
    (held,) = session.call_many([large_refund])
    yield "Approval", "Refund $400", held
    if isinstance(held.error, ApprovalPending):
        guard.approve(held.error.request_id, by="demo")
        yield "", "The same, once approved", session.call_many([large_refund])[0]


def forge_log(folder: Path) -> tuple[Verification, Verification]:
    """Someone hides a refusal. The log is verified before and after."""
    log = folder / "audit.jsonl"
    honest = verify_audit_file(log)
    log.write_bytes(log.read_bytes().replace(b'"blocked"', b'"ok"', 1))
    return honest, verify_audit_file(log)
