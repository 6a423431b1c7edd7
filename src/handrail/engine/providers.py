"""Ways to get an approval other than the queue."""

import json
import select
import sys
import threading
from collections.abc import Awaitable
from copy import deepcopy
from typing import Any, Protocol

import msgspec

from handrail.calls.action import Action
from handrail.calls.decision import Decision
from handrail.content.masking import mask_secrets
from handrail.steps import Blocking, Steps, in_daemon_thread, settle


class Approval(msgspec.Struct, frozen=True):
    """`pending_id` means "not yet". `edits` replace arguments, and the call is checked again."""

    approved: bool
    approved_by: str | None = None
    strong: bool = False
    pending_id: str | None = None
    edits: dict[str, Any] | None = None


class ApprovalProvider(Protocol):
    def request(self, action: Action, decision: Decision) -> Approval | Awaitable[Approval]:
        """Ask somebody about the call. It may be async."""


def ask_provider(
    provider: ApprovalProvider, action: Action, decision: Decision, timeout: float
) -> Steps[Approval | None]:
    """None if the answer was late or malformed, or there was none."""
    timeout = (
        max(timeout, getattr(provider, "timeout", 0) + 1)
        if hasattr(provider, "timeout")
        else timeout
    )
    answer = in_daemon_thread(lambda: provider.request(deepcopy(action), decision))

    async def wait_in_task() -> Any:
        import asyncio

        async with asyncio.timeout(timeout):
            given = await asyncio.wrap_future(answer)
            return await given if isinstance(given, Awaitable) else given

    try:
        given = yield from settle(
            (yield Blocking(lambda: answer.result(timeout), twin=wait_in_task))
        )
        fields = msgspec.structs.asdict(given) if isinstance(given, Approval) else given
        return msgspec.convert(fields, Approval, from_attributes=True)
    except Exception:
        return None


class CLIApproval(ApprovalProvider):
    """Asks at the terminal. It never gives strong approval, since it cannot tell who is typing."""

    _one_prompt = threading.Lock()

    def __init__(self, timeout: float = 30) -> None:
        self.timeout = timeout

    def request(self, action: Action, decision: Decision) -> Approval:
        import getpass
        import termios

        if decision.strong_approval or not sys.stdin.isatty():
            return Approval(False)
        # As ASCII JSON, nothing that the model wrote can move the cursor or hide text.
        call = json.dumps({action.tool: mask_secrets(action.arguments)}, indent=2)
        reasons = "".join(f"  - {json.dumps(reason)[1:-1]}\n" for reason in decision.reasons)
        reasons += "".join(
            f"  - {json.dumps(origin.value)} in {json.dumps(origin.excerpt)}\n"
            for origin in decision.origins
            if origin.excerpt
        )
        with self._one_prompt:
            # A late "y" to the last question must not answer this one.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            print(
                f"\n{call}\n{reasons}Allow this call? [y/N] ", end="", file=sys.stderr, flush=True
            )
            if not select.select([sys.stdin], [], [], self.timeout)[0]:
                return Approval(False)
            return Approval(sys.stdin.readline().strip().lower() in ("y", "yes"), getpass.getuser())
