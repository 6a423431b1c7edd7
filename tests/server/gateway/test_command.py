"""`handrail gateway` as a process: workers, reloads and the drain."""

# ruff: noqa: F811
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from gateways import CHAT, Command, cleanup, eventually, said  # noqa: F401
from prometheus_client.parser import text_string_to_metric_families
from provider import chunk, streamed

from handrail.audit import FileLog, build_report

EMAIL = "ana.silva@example.com"


def metric(gateway, name, **labels):
    families = text_string_to_metric_families(gateway.send("/metrics", key=None).data.decode())
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def is_listening(gateway):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", gateway.port)) == 0


@pytest.mark.parametrize("workers", [1, 2])
def test_it_serves_reloads_and_drains(provider, cleanup, cli, workers):
    policy = Path("handrail.yaml")
    policy.write_text("content: {secrets: redact}")
    gateway = cleanup(
        Command("--upstream", provider.url, "--workers", workers, "--drain", 2)
    ).wait()

    def is_redacted():
        assert gateway.send(CHAT, said(EMAIL)).status == 200
        return EMAIL not in str(provider.last)

    def reload(text, result, count):
        policy.write_text(text)
        gateway.process.send_signal(signal.SIGHUP)
        name = "handrail_policy_reloads_total"
        eventually(lambda: metric(gateway, name, result=result) == count * workers)

    assert gateway.send("/healthz").status == gateway.send("/readyz").status == 200
    assert not is_redacted()
    reload("content: {pii: redact}", "ok", 1)
    reload("content: {pii: redcat}", "failed", 1)
    reload("state: {dir: elsewhere}", "failed", 2)
    assert "the old one stays" in gateway.log and "content.pii" in gateway.log
    if workers > 1:
        pid = gateway.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children")
        for child in children.read_text().split():
            os.kill(int(child), signal.SIGKILL)
        eventually(lambda: gateway.log.count("Starting another") == workers)
    assert all(is_redacted() for _ in range(8))
    counted = "handrail_request_seconds_count"
    eventually(lambda: metric(gateway, counted, route="model", status="200") == 9)
    assert metric(gateway, "handrail_content_hits_total", action="redact") == 8

    gates = {"short": threading.Event(), "long": threading.Event()}

    def reply(body):
        yield chunk({"content": "It has begun, and so on. "})
        gates[body["model"]].wait(30)
        yield from streamed("It has ended.")

    provider.reply = reply
    short, long = (
        cleanup(gateway.begin(CHAT, said(model=m, stream=True))).getresponse() for m in gates
    )
    assert metric(gateway, "handrail_open_streams") == 2
    gateway.process.terminate()
    eventually(lambda: not is_listening(gateway))
    gates["short"].set()
    assert short.read().endswith(b"[DONE]\n\n") and b"The gateway is stopping" in long.read()
    gates["long"].set()
    assert gateway.process.wait(20) == 0 and "Traceback" not in gateway.log
    report = build_report(FileLog(".handrail/audit.jsonl").entries())
    assert (report["model_calls"], report["interrupted_model_calls"]) == (11, [])
    policy.unlink()
    assert cli("verify").exit_code == 0


def test_what_keeps_it_from_starting_is_said(provider):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        cases = {
            "no agent keys": ["--host", "0.0.0.0"],
            "Cannot listen": ["--port", str(taken.getsockname()[1])],
            "Begin it with https://": ["--upstream", "api.example"],
        }
        for words, options in cases.items():
            command = [sys.executable, "-m", "handrail", "gateway", *options]
            ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
            assert ended.returncode == 2 and words in ended.stderr
