"""Nothing goes to a model off the record, and no reservation is held for good."""

import asyncio
import json
import os
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import openai
import pytest
from calling import attempt
from drivers import driver_for
from drivers.scripted import following
from gateways import CHAT, Command, cleanup, eventually, said, serve  # noqa: F401
from ledgers import PRICED, assert_in_step, is_in_step, spent_today, state  # noqa: F401
from provider import completion, streamed

from handrail import Guard, GuardDenied, GuardError
from handrail.audit import MemoryLog, build_report

LOG = Path(".handrail/audit.jsonl")
FRAMEWORKS = ["pydantic-ai", "langchain-sync", "openai-agents", "adk"]


@contextmanager
def unwritable_log():
    """Permissions would not stop root, so a folder takes the file's place."""
    kept = LOG.with_name("kept")
    if LOG.exists():
        LOG.rename(kept)
    LOG.mkdir(parents=True)
    yield
    LOG.rmdir()
    if kept.exists():
        kept.rename(LOG)


def run_agent(name, guard, url, is_streamed=False, **options):
    async def main():
        async with driver_for(name)(guard, url, [], **options) as driver:
            return await driver.run("Hi", "thread", is_streamed)

    return asyncio.run(main())


def test_with_the_log_unwritable_nothing_is_sent_and_nothing_is_charged(caller):
    guard = Guard(PRICED)
    caller.script("Hi")
    with unwritable_log(), pytest.raises(GuardError) as caught:
        caller.ask(guard)
    assert str(LOG.absolute()) in caught.value.cause and "state.dir" in caught.value.fix
    assert caller.provider.received == [] and spent_today(guard) == 0
    assert caller.ask(guard).text == "Hi"
    assert_in_step(guard, caller.provider)


def test_a_full_disk_stops_a_call_and_a_tool_with_the_same_words(provider, monkeypatch):
    guard = Guard()
    client = guard.wrap(provider.client())
    client.chat.completions.create(**said())
    write = os.write
    monkeypatch.setattr(os, "write", lambda file, data: write(file, data[:10]))
    for act in (lambda: client.chat.completions.create(**said()), lambda: attempt(guard, "send_x")):
        with pytest.raises(GuardError, match=rf"No space left.*{LOG}.*state\.dir"):
            act()
    assert len(provider.received) == 1


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_adapters_send_nothing_unrecorded_or_after_a_kill(provider, name):
    guard, provider.reply = Guard(), following("Hi")
    for is_streamed in (False, True):
        with unwritable_log(), pytest.raises(GuardError, match=r"state\.dir"):
            run_agent(name, guard, provider.url, is_streamed)
        guard.halt("drill")
        with pytest.raises(GuardDenied, match="drill"):
            run_agent(name, guard, provider.url, is_streamed)
        guard.resume()
    assert provider.received == []


def test_the_gateway_is_unready_while_its_log_is_unwritable(provider, serve):  # noqa: F811
    gateway = serve(PRICED)
    with unwritable_log():
        assert gateway.send("/readyz").status == 503
    assert [gateway.send("/readyz").status, gateway.send(CHAT, said()).status] == [200, 200]
    with unwritable_log():
        with pytest.raises(openai.InternalServerError, match=r"state\.dir"):
            gateway.client().with_options(max_retries=1).chat.completions.create(**said())
        assert gateway.send("/readyz").status == 503 and len(provider.received) == 1
    count = len(list(gateway.operator.audit.entries()))
    assert [gateway.send("/readyz").status for _ in range(3)] == [200] * 3
    assert len(list(gateway.operator.audit.entries())) == count + 1
    assert_in_step(gateway.operator, provider)


def test_a_reply_that_cannot_be_recorded_is_not_asked_for_again(provider, serve):  # noqa: F811
    gateway, broken = serve(PRICED), unwritable_log()
    provider.reply = lambda _: broken.__enter__() or completion("Hi")
    reply = gateway.send(CHAT, said())
    assert (reply.status, reply.headers["x-should-retry"]) == (503, "false")
    broken.__exit__(None, None, None)
    eventually(lambda: is_in_step(gateway.operator, provider))
    assert spent_today(gateway.operator) == 0.2


def test_every_reader_counts_a_call_once_and_shows_an_open_one_as_interrupted(provider, cli):
    guard, provider.reply = Guard(PRICED), following("Hi")
    client = guard.wrap(provider.client())
    with client.chat.completions.create(**said(stream=True, max_tokens=1000)):
        client.chat.completions.create(**said())
        report = json.loads(cli("report", "--json").stdout)
        assert (report["model_calls"], report["calls"], report["actual"]["usd"]) == (2, 0, 0.2)
        (interrupted,) = report["interrupted_model_calls"]
        assert interrupted["reserved_usd"] + 0.2 == pytest.approx(spent_today(guard))
        assert "Interrupted model calls" in cli("report").stdout
        assert [e.get("outcome") for e in json.loads(cli("logs", "--json").stdout)] == [None, "ok"]
        assert "interrupted" in cli("logs").stdout
        assert [cli(name).exit_code for name in ("diff", "verify")] == [0, 0]
    assert "interrupted" not in cli("logs").stdout.lower() + cli("report").stdout.lower()


def test_the_same_number_in_two_writers_chains_is_two_calls():
    def entry(writer, seq, **more):
        common = {"kind": "model", "model": "m", "run_id": "default", "ts": ""}
        return {**common, "writer": writer, "seq": seq, **more}

    starts = [entry(writer, 1, stage="executing") for writer in (1, 2)]
    report = build_report([*starts, entry(1, 2, outcome="ok", started_seq=1, started_writer=2)])
    assert report["model_calls"] == 2
    assert [call["seq"] for call in report["interrupted_model_calls"]] == ["1:1"]


def test_what_a_killed_replica_held_can_be_seen_and_released(provider, state, cleanup, cli):  # noqa: F811
    Path("handrail.yaml").write_text(json.dumps(PRICED | state))
    replica, go_on = cleanup(Command("--upstream", provider.url)).wait(), threading.Event()

    def stalling(_):
        yield from streamed("Hello there, and")[:-2]
        go_on.wait(30)

    provider.reply = stalling
    streams = [replica.begin(CHAT, said(stream=True, max_tokens=1000)) for _ in range(20)]
    eventually(lambda: len(provider.received) == 20)
    replica.process.kill()
    replica.process.wait()
    go_on.set()
    for connection in streams:
        connection.close()

    guard = Guard("handrail.yaml")
    assert len(build_report(guard.audit.entries())["interrupted_model_calls"]) == 20
    held = json.loads(cli("status", "--json").stdout)["reservations"]
    assert len(held) == 20 and sum(r["usd"] for r in held) == pytest.approx(spent_today(guard))
    assert held[0]["id"] in cli("status").stdout
    assert cli("release", "--older-than", "60").stdout.startswith("Released 0 ")
    assert cli("release", held[0]["id"]).stdout.startswith("Released 1 ")
    assert cli("release", held[0]["id"]).exit_code != 0
    assert cli("release", "--older-than", "0").stdout.startswith("Released 19 ")
    assert spent_today(guard) == 0
    assert json.loads(cli("status", "--json").stdout)["reservations"] == []
    acts = [entry for entry in guard.audit.entries() if entry.get("act") == "release"]
    assert sorted(act["reservation"] for act in acts) == sorted(r["id"] for r in held)


def test_a_call_that_ends_after_its_release_is_charged_in_full(provider, state, cli):  # noqa: F811
    Path("handrail.yaml").write_text(json.dumps(PRICED | state))
    guard, provider.reply = Guard("handrail.yaml"), following("Hi")
    guard.spend(5, "other")
    stream = guard.wrap(provider.client()).chat.completions.create(**said(stream=True))
    cli("release", "--older-than", "0")
    assert spent_today(guard) == 5
    list(stream)
    assert spent_today(guard) == guard.default_session.counters["spend_usd"] == 5.2
    assert_in_step(guard, provider)


def test_outcomes_are_written_once_the_database_is_back(provider, postgres, postgres_url):
    guard, go_on = Guard(PRICED | {"state": {"url": postgres_url}}), threading.Event()
    client = guard.wrap(provider.client())
    provider.reply = lambda _: go_on.wait(30) and completion("Hi")
    with ThreadPoolExecutor(15) as pool:
        calls = [pool.submit(client.chat.completions.create, **said()) for _ in range(15)]
        eventually(lambda: len(provider.received) == 15)
        postgres.stop()
        go_on.set()
        assert {call.exception().code for call in calls} == {"INTERNAL"}
    postgres.start()
    eventually(lambda: is_in_step(guard, provider))
    assert len(provider.received) == 15 and spent_today(guard) == 3


@pytest.fixture(params=["closes", "resets", "is-not-there", "is-silent"])
def mute(request):
    """The address of a provider that never answers, and whether it may be working all the same."""
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    def hang_up():
        while True:
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            with connection:
                if request.param == "resets":
                    connection.setsockopt(
                        socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                    )
                while (data := connection.recv(1 << 16)) and not data.endswith(b"}"):
                    pass

    with closing(listener):
        if request.param == "is-not-there":
            listener.close()
        elif request.param != "is-silent":
            threading.Thread(target=hang_up, daemon=True).start()
        yield url, request.param == "is-silent"


@pytest.mark.parametrize("host", ["wrap", "async", "gateway", "adapter"])
def test_a_provider_that_never_answers_is_paid_only_if_it_may_be_working(mute, host, serve):  # noqa: F811
    (url, may_be_working), guard = mute, Guard(PRICED)
    options = {"api_key": "dummy-key", "max_retries": 0, "timeout": 0.2 if may_be_working else 20}
    with pytest.raises(openai.APIError):
        if host == "wrap":
            guard.wrap(openai.OpenAI(base_url=url, **options)).chat.completions.create(**said())
        elif host == "async":
            client = guard.wrap(openai.AsyncOpenAI(base_url=url, **options))
            asyncio.run(client.chat.completions.create(**said()))
        elif host == "gateway":
            upstreams = {"only": {"url": url, "timeout_s": 1 if may_be_working else 20}}
            gateway = serve(PRICED | {"gateway": {"upstreams": upstreams}}, None)
            gateway.client().with_options(max_retries=0).chat.completions.create(**said())
        else:
            run_agent(
                "openai-agents-chat", guard, url, wrap=lambda own: own.with_options(**options)
            )
    reserved = next(guard.audit.entries())["reserved_usd"]
    assert reserved > 0 and spent_today(guard) == (reserved if may_be_working else 0)
    assert_in_step(guard)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_an_error_status_costs_nothing_through_an_adapter(provider, name):
    guard = Guard(PRICED)
    provider.status, provider.reply = 400, {"error": {"message": "no"}}
    for is_streamed in (False, True):
        with pytest.raises(Exception, match="400"):
            run_agent(name, guard, provider.url, is_streamed)
    assert len(provider.received) == 2 and spent_today(guard) == 0


def test_a_reply_that_is_cut_short_is_paid_for(provider):
    def cut_short(_):
        yield from streamed("Hello there")[:3]
        raise ValueError

    guard, provider.reply = Guard(PRICED), cut_short
    with pytest.raises(Exception, match=r"closed|Connection"):
        list(guard.wrap(provider.client()).chat.completions.create(**said(stream=True)))
    assert spent_today(guard) > 0 and list(guard.audit.entries())[-1]["outcome"] == "error"


def test_the_kill_switch_stops_a_wrapped_call_once(caller):
    guard = Guard()
    caller.script("Hi")
    Guard().halt("drill")
    with pytest.raises(GuardDenied, match="stopped all calls: drill") as caught:
        caller.ask(guard)
    assert caught.value.code == "KILLED" and caller.provider.received == []
    (entry,) = (entry for entry in guard.audit.entries() if entry["kind"] == "model")
    assert (entry["outcome"], entry["sent"]) == ("halted", False)


@pytest.mark.parametrize("source", ["variable", "file"])
def test_the_kill_switch_stops_routes_that_pass_unread(provider, monkeypatch, source):
    guard = Guard({"passthrough": {"routes": ["*/images/*"]}})
    client = guard.wrap(provider.client())
    if source == "variable":
        monkeypatch.setenv("HANDRAIL_KILL", "1")
    else:
        guard.policy.kill_file.parent.mkdir(exist_ok=True)
        guard.policy.kill_file.touch()
    for act in (lambda: client.images.generate(prompt="A cat"), client.models.list):
        with pytest.raises(GuardDenied, match="stopped all calls"):
            act()
    assert provider.received == []


def test_a_guard_that_keeps_no_state_makes_none_and_still_hears_of_a_kill(provider):
    client = Guard(audit=MemoryLog()).wrap(provider.client())
    client.chat.completions.create(**said())
    assert not Path(".handrail").exists()
    Guard().halt()
    with pytest.raises(GuardDenied, match="stopped all calls"):
        client.chat.completions.create(**said())


@pytest.mark.parametrize("policy", [{}, PRICED])
def test_a_state_folder_that_cannot_be_made_is_named(provider, policy):
    Path("file").touch()
    guard = Guard(policy | {"state": {"dir": "file/state"}})
    call = guard.wrap(provider.client()).chat.completions.create
    for session in (nullcontext(), guard.new_session(run_id="r")):
        for act in (lambda: call(**said("ana@example.com")), lambda: attempt(guard, "send_x")):
            with session, pytest.raises(GuardError, match=r"file/state.*state\.dir"):
                act()
    assert provider.received == []
    # The refunds that wait for this folder can now be made.
    Path("file").unlink()
