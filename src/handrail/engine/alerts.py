"""Tells people about refusals and approvals: the log, Slack and signed webhooks."""

import hmac
import html
import logging
import os
import secrets
import time
from typing import Any
from urllib.parse import urlencode

import msgspec

from handrail.audit.chain import Entry
from handrail.audit.entries import masked, timestamp
from handrail.audit.outbox import Outbox, post_json
from handrail.audit.rendering import printable
from handrail.calls.approvals import Request
from handrail.calls.state import Rows, Store
from handrail.policy import Policy

SECRET_VARIABLE = "HANDRAIL_WEBHOOK_SECRET"
_LONGEST_SLACK_TEXT = 3000


class CallEvent(msgspec.Struct):
    """What `on_event` hears about a tool call. It holds no detected value."""

    type: str
    run_id: str
    tool: str
    time: str
    entry: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    approval: dict[str, Any] | None = None

    @classmethod
    def of(cls, kind: str, entry: Entry) -> "CallEvent":
        """The event for a refusal that is in the log."""
        return cls(kind, entry["run_id"], entry["tool"], entry["ts"], entry, entry["error"])

    @classmethod
    def about(cls, kind: str, request: Request, entry: Entry | None = None) -> "CallEvent":
        """The event for a request that was made or decided."""
        approval = {"id": request.id, "status": request.status, "expires_at": timestamp(request.expires_at),
                    "strong": request.strong, "decided_by": request.decided_by}  # fmt: skip
        error = (
            {"code": kind, "cause": " ".join(request.reasons)}
            if request.status == "pending"
            else None
        )
        return cls(kind, masked(request.run_id), request.tool, timestamp(), entry, error, approval)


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
            logging.getLogger("handrail").warning("%s", _summary(event))
            targets.append(self._policy.approval.notify)  # type: ignore[arg-type]
        addresses = {
            (kind, getattr(target, kind)) for target in targets for kind in ("slack", "webhook")
        }
        for kind, url in addresses:
            if url:
                self.outbox.put((kind, url, event))

    def _deliver(self, item: tuple[str, str, CallEvent]) -> None:
        kind, url, event = item
        summary, link = _summary(event), _link(event, self._policy.dashboard.url)
        if kind == "slack":
            post_json(url, msgspec.json.encode(_slack_message(summary, link)), {})
            return
        body = msgspec.json.encode(
            {**msgspec.structs.asdict(event), "summary": summary, "link": link}
        )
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
    return printable(text)


def _link(event: CallEvent, dashboard: str | None) -> str | None:
    """To the request, or else the run. It logs nobody in."""
    if not dashboard:
        return None
    if event.approval:
        view, query = "inbox", {"id": event.approval["id"]}
    else:
        view, query = "run", {"agent": (event.entry or {}).get("agent", ""), "run": event.run_id}
    return f"{dashboard.rstrip('/')}/#/{view}?{urlencode(query)}"


def _slack_message(summary: str, link: str | None) -> dict[str, Any]:
    """Only in a `plain_text` block does Slack neither format text nor turn addresses into links."""
    # Slack reads <...> as a link or a mention in the fallback text, which notifications show.
    text = html.escape(summary, quote=False)
    if len(text) > _LONGEST_SLACK_TEXT:
        text = text[: _LONGEST_SLACK_TEXT - 1] + "…"
    parts: list[dict[str, Any]] = [{"type": "plain_text", "text": text, "emoji": False}]
    if link:
        anchor = f"<{html.escape(link, quote=False)}|Open in the dashboard>"
        parts.append({"type": "mrkdwn", "text": anchor, "verbatim": True})
    blocks = [{"type": "section", "text": part} for part in parts]
    return {"text": text, "blocks": blocks, "mrkdwn": False, "unfurl_links": False}
