"""Audit entries as OpenTelemetry spans and metrics, named by the GenAI conventions.

Entries are masked already, and arguments are left out all the same.
"""

import logging
import time
from typing import Any

from handrail.audit.chain import Entry
from handrail.extras import needs

with needs("otel"):
    from opentelemetry import metrics, trace

_SECONDS = [0.01 * 2**power for power in range(14)]
_TOKENS = [4**power for power in range(14)]
_PROVIDERS = {"google": "gcp.gemini"}
_OWN = ("outcome", "mode", "capability", "risk_score", "usd", "seq", "upstream", "policy_hash")


class OpenTelemetry:
    """Runs in the caller's context, so that each span falls under the application's current one."""

    def __init__(self) -> None:
        self.dropped = 0
        self._tracer, meter = trace.get_tracer("handrail"), metrics.get_meter("handrail")
        self._duration = meter.create_histogram(
            "gen_ai.client.operation.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS
        )
        self._tokens = meter.create_histogram(
            "gen_ai.client.token.usage", "{token}", explicit_bucket_boundaries_advisory=_TOKENS
        )
        self._tool_duration = meter.create_histogram(
            "handrail.tool.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS
        )
        self._calls = meter.create_counter("handrail.calls", "{call}")
        self._findings = meter.create_counter("handrail.findings", "{finding}")
        self._spend = meter.create_counter("handrail.spend", "{USD}")

    def put(self, entry: Entry) -> None:
        """Export one entry. A call counts by its outcome, never by its start."""
        try:
            for hit in entry.get("hits", ()):
                self._findings.add(
                    hit["count"], _labels(hit, "stage", "rule", "category", "action")
                )
            if entry.get("usd") and entry.get("outcome") not in ("faked", "blocked"):
                self._spend.add(entry["usd"], {"gen_ai.agent.name": entry["agent"]})
            if entry["kind"] in ("call", "model") and "outcome" in entry:
                self._export_call(entry)
        except Exception as error:
            self.dropped += 1
            logging.getLogger("handrail").warning("Telemetry failed: %s.", type(error).__name__)

    def _export_call(self, entry: Entry) -> None:
        is_model, seconds = entry["kind"] == "model", entry["latency_ms"] / 1000
        labels = (
            _model_labels(entry)
            if is_model
            else {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": entry["tool"]}
        )
        tokens = entry.get("tokens", {})
        for kind, count in tokens.items():
            self._tokens.record(count, labels | {"gen_ai.token.type": kind})
        self._calls.add(
            1,
            {"gen_ai.operation.name": labels["gen_ai.operation.name"], **_labels(entry, "outcome")},
        )
        if error := entry.get("error"):
            labels["error.type"] = error["code"]
        (self._duration if is_model else self._tool_duration).record(seconds, labels)
        attributes = {
            **labels,
            **_labels(entry, *_OWN),
            **{f"gen_ai.usage.{kind}_tokens": count for kind, count in tokens.items()},
            "gen_ai.agent.name": entry["agent"],
            "gen_ai.conversation.id": entry["run_id"],
        }
        end = time.time_ns()
        span = self._tracer.start_span(
            f"{labels['gen_ai.operation.name']} {entry['model' if is_model else 'tool']}".strip(),
            kind=trace.SpanKind.CLIENT if is_model else trace.SpanKind.INTERNAL,
            attributes=attributes,
            start_time=end - int(seconds * 1e9),
        )
        for hit in entry.get("hits", ()):
            span.add_event(
                "handrail.finding",
                _labels(hit, "stage", "rule", "category", "action", "count"),
                end,
            )
        if error:
            span.set_status(trace.StatusCode.ERROR, error["cause"])
        span.end(end)


def _model_labels(entry: Entry) -> dict[str, Any]:
    answered = {"gen_ai.response.model": entry["answered_by"]} if entry.get("answered_by") else {}
    return {
        "gen_ai.operation.name": entry["operation"],
        "gen_ai.provider.name": _PROVIDERS.get(entry["provider"], entry["provider"]),
        "gen_ai.request.model": entry["model"],
        **answered,
    }


def _labels(record: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {f"handrail.{key}": record[key] for key in keys if record.get(key) is not None}
