"""Spans and metrics through the real OpenTelemetry SDK, and standard logging."""

import logging
import time

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.semconv._incubating.metrics import gen_ai_metrics

from handrail import Guard

ANA = "ana@example.com"


def test_spans_and_metrics_follow_the_conventions_and_hold_no_value(provider, monkeypatch):
    # The frameworks' tests switch the SDK off for their whole process.
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)
    spans, reader, tracing = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(spans))
    # The global providers can be set only once in a process.
    monkeypatch.setattr(trace, "get_tracer", tracing.get_tracer)
    monkeypatch.setattr(metrics, "get_meter", MeterProvider([reader]).get_meter)
    guard = Guard(
        {"telemetry": {"opentelemetry": True}, "content": {"pii": "redact"}, "deny": ["drop_*"]},
        store="memory",
    )
    with tracing.get_tracer("app").start_as_current_span("request"), guard.new_session("bot", "r1"):
        guard.wrap(provider.client()).chat.completions.create(
            model="m", messages=[{"role": "user", "content": ANA}]
        )
        guard.run("send_email", {"to": ANA}, lambda _: time.sleep(0.01))
        guard.run("drop_table", {}, lambda _: None)

    chat, sent, dropped, request = spans.get_finished_spans()
    assert [span.name for span in (chat, sent, dropped)] == [
        "chat m",
        "execute_tool send_email",
        "execute_tool drop_table",
    ]
    assert {span.parent.span_id for span in (chat, sent, dropped)} == {request.context.span_id}
    assert (
        sent.end_time - sent.start_time >= 10**7 and sent.status.is_ok and not dropped.status.is_ok
    )
    assert dropped.attributes["error.type"] == "TOOL_DENIED"
    assert (
        chat.attributes["gen_ai.usage.input_tokens"],
        chat.attributes["gen_ai.provider.name"],
    ) == (1000, "openai")
    assert chat.events[0].attributes["handrail.category"] == "pii.email"

    data = reader.get_metrics_data()
    points = {m.name: m.data.data_points for m in data.resource_metrics[0].scope_metrics[0].metrics}
    assert sorted(point.sum for point in points["gen_ai.client.token.usage"]) == [200, 1000]
    assert sum(point.value for point in points["handrail.calls"]) == 3
    known = [*vars(gen_ai_attributes).values(), *vars(gen_ai_metrics).values()]
    assert all(
        name in known
        for name in (*chat.attributes, *sent.attributes, *points)
        if name.startswith("gen_ai")
    )
    assert ANA not in data.to_json() + "".join(
        span.to_json() for span in spans.get_finished_spans()
    )


def test_entries_reach_standard_logging(caplog):
    guard = Guard({"telemetry": {"logging": True}}, store="memory")
    with caplog.at_level(logging.INFO, "handrail.audit"):
        entry = guard.run("send_email", {"to": ANA}, lambda _: None).entry
        deadline = time.monotonic() + 10
        while entry["hash"] not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.01)
    assert entry["hash"] in caplog.text and ANA not in caplog.text
