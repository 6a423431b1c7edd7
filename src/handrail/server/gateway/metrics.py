"""Prometheus metrics. No label comes from a request, so there are few series and no private ones."""

import os
from functools import cache
from typing import Any

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)

_REQUESTS = Histogram(
    "handrail_request_seconds",
    "Requests, timed to their last byte.",
    ["route", "upstream", "status"],
    buckets=_SECONDS,
)
REFUSALS = Counter("handrail_refusals", "Errors that the gateway answered with.", ["code"])
TOOL_CALLS = Counter("handrail_tool_calls", "Tool calls judged.", ["outcome"])
RELOADS = Counter("handrail_policy_reloads", "Reloads, counted by each worker.", ["result"])
OPEN_STREAMS = Gauge("handrail_open_streams", "Streams under way.", multiprocess_mode="livesum")
_HITS = Counter(
    "handrail_content_hits", "What content rules found.", ["stage", "category", "action"]
)
_SPEND = Counter("handrail_model_spend_usd", "What model calls cost, where spend is counted.")

requests = cache(_REQUESTS.labels)
_hits = cache(_HITS.labels)


def count_model_call(entry: dict[str, Any]) -> None:
    """From its entry in the audit log."""
    for hit in entry["hits"]:
        _hits(hit["stage"], hit["category"], hit["action"]).inc(hit["count"])
    if usd := entry.get("usd"):
        _SPEND.inc(usd)


def exposition() -> web.Response:
    """The `/metrics` page, summed over all workers."""
    registry = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return web.Response(
        body=generate_latest(registry), headers={"content-type": CONTENT_TYPE_LATEST}
    )
