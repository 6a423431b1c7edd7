"""Compares the spend counter with the log, and the log with what a provider received."""

import json
import time

import pytest

from handrail.audit import build_report
from handrail.calls.caps import day_key

PRICED = {
    "content": {"pii": "redact"},
    "caps": {"per_day": {"spend_usd": 10_000}},
    "spend": {"models": {"*": {"input_per_mtok": 100, "output_per_mtok": 500}}},
}


@pytest.fixture(params=["sqlite", "postgres"])
def state(request):
    """The policy's keys for each kind of store."""
    is_remote = request.param == "postgres"
    return {"state": {"url": request.getfixturevalue("postgres_url")}} if is_remote else {}


def spent_today(guard):
    (row,) = guard.store.read(lambda rows: rows.get(day_key(time.time())))
    return json.loads(row or "{}").get("spend_usd", 0)


def assert_in_step(guard, provider=None):
    received = len(provider.received) if provider else 0
    entries = list(guard.audit.entries())
    report = build_report(entries)
    assert report["interrupted"] == report["interrupted_model_calls"] == [], entries[-2:]
    assert spent_today(guard) == pytest.approx(report["actual"]["usd"], abs=1e-5), entries[-2:]
    assert sum(entry.get("sent", False) for entry in entries) >= received


def is_in_step(guard, provider=None):
    try:
        assert_in_step(guard, provider)
    except AssertionError:
        return False
    return True
