"""Tells people about refusals and approvals: the log, Slack and signed webhooks."""

import hmac
import html
import logging
import os
import secrets
import time
from typing import Any

import msgspec

from handrail.audit.outbox import Outbox, post_json
from handrail.calls.state import Rows, Store
from handrail.policy import Policy

SECRET_VARIABLE = "HANDRAIL_WEBHOOK_SECRET"


class CallEvent(msgspec.Struct):
    """What `on_event` hears about a tool call. It holds no detected value."""

    type: str
    run_id: str
    tool: str
    time: str
    entry: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    approval: dict[str, Any] | None = None


def webhook_secret(store: Store) -> str:
    """From the environment, else made once and kept in the store."""

    def get_or_make(rows: Rows) -> str:
        secret = rows.get("webhook_secret")[0] or secrets.token_hex(32).encode()
        rows.put("webhook_secret", secret)
        return secret.decode()

    return os.environ.get(SECRET_VARIABLE) or store.write(get_or_make)


class Alerts:
    def __init__(self, policy: Policy, store: Store) -> None:
        self._policy, self._store = policy, store
        self.outbox = Outbox(self._deliver)

    def send(self, event: CallEvent) -> None:
        targets = [self._policy.alerts] if event.type in self._policy.alerts.on else []
        if event.type == "APPROVAL_REQUIRED":
            logging.getLogger("handrail").warning(
                "%s", _summary(event).encode("unicode_escape").decode()
            )
            targets.append(self._policy.approval.notify)  # type: ignore[arg-type]
        addresses = {
            (kind, getattr(target, kind)) for target in targets for kind in ("slack", "webhook")
        }
        for kind, url in addresses:
            if url:
                self.outbox.put((kind, url, event))

    def _deliver(self, item: tuple[str, str, CallEvent]) -> None:
        kind, url, event = item
        summary = _summary(event)
        if kind == "slack":
            # Slack reads <...> as a link or a mention even in plain text.
            message = {
                "text": html.escape(summary, quote=False),
                "mrkdwn": False,
                "unfurl_links": False,
            }
            post_json(url, msgspec.json.encode(message), {})
            return
        body = msgspec.json.encode({**msgspec.structs.asdict(event), "summary": summary})
        now = str(int(time.time()))
        signed = hmac.digest(
            webhook_secret(self._store).encode(), b"%b.%b" % (now.encode(), body), "sha256"
        )
        post_json(
            url,
            body,
            {"X-Handrail-Timestamp": now, "X-Handrail-Signature": f"sha256={signed.hex()}"},
        )


def _summary(event: CallEvent) -> str:
    text = f"{event.type} for {event.tool} in run {event.run_id}. {(event.error or {}).get('cause', '')}"
    if event.approval and event.type == "APPROVAL_REQUIRED":
        request_id = event.approval["id"]
        text += f" See `handrail inspect {request_id}`, then `handrail approve {request_id}`."
    return text
