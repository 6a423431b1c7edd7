"""Three gateway processes on one PostgreSQL database."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from equipment import need
from formats import FORMATS
from gateways import CHAT, Command, Way, agents, eventually, said
from postgres import VAULT_KEY, Server, programs
from provider import Provider, completion, tool_call

from handrail import Guard
from handrail.calls.caps import day_key

EMAIL = "ana.silva@example.com"


class Fleet:
    def __init__(self, stack, folder):
        self.database, self.provider = Server(), stack.enter_context(Provider())
        stack.callback(self.database.remove)
        policy = {
            "state": {"url": self.database.new_database()},
            "content": {"pii": "redact"},
            "approval": {"tools": ["act"]},
            # A call reserves a dollar, and uses it.
            "spend": {"models": {"m": {"input_per_mtok": 0, "output_per_mtok": 5000}}},
            "agents": agents("capped", caps={"per_day": {"spend_usd": 25}})
            + agents("ana", "loaded"),
        }
        (folder / "handrail.yaml").write_text(json.dumps(policy))
        commands = [Command("--upstream", self.provider.url) for _ in range(3)]
        for command in commands:
            stack.enter_context(closing(command))
        self.replicas = [command.wait() for command in commands]
        self.operator = Guard(folder / "handrail.yaml")
        assert not list(folder.glob("**/state.db"))

    def send(self, number, agent="ana", **more):
        return self.replicas[number % 3].send(CHAT, said(max_tokens=200, **more), f"{agent}-key")

    def spent(self, agent):
        (row,) = self.operator.store.read(lambda rows: rows.get(day_key(time.time(), agent=agent)))
        return json.loads(row)["spend_usd"]


@pytest.fixture(scope="module")
def _fleet(tmp_path_factory):
    need(programs(), "PostgreSQL is not installed")
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.chdir(folder := tmp_path_factory.mktemp("fleet"))
        patch.setenv("HANDRAIL_VAULT_KEY", VAULT_KEY)
        patch.setenv("no_proxy", "127.0.0.1")
        yield Fleet(stack, folder)


@pytest.fixture
def fleet(_fleet):
    _fleet.provider.reply, _fleet.provider.received = completion("Hello."), []
    return _fleet


def test_replicas_share_one_cap_exactly(fleet):
    with ThreadPoolExecutor(12) as pool:
        statuses = [
            reply.status for reply in pool.map(lambda n: fleet.send(n, "capped"), range(60))
        ]
    assert (statuses.count(200), statuses.count(429)) == (25, 35)
    assert len(fleet.provider.received) == fleet.spent("capped") == 25


def test_a_kill_holds_for_the_very_next_request_on_each(fleet):
    assert [fleet.send(n).status for n in range(3)] == [200] * 3
    fleet.operator.halt("drill")
    codes = [fleet.send(n).code for n in range(3)]
    fleet.operator.resume()
    assert codes == ["KILLED"] * 3 and [fleet.send(n).status for n in range(3)] == [200] * 3


def test_an_approval_asked_through_one_is_used_once_on_the_others(fleet):
    fleet.provider.reply = completion(None, [tool_call("act", {"n": 1})])
    tools = Way.TOOLS["chat"]
    request_id = fleet.send(0, tools=tools).headers["x-handrail-approval"]
    fleet.operator.approve(request_id, "kim")
    with ThreadPoolExecutor(8) as pool:
        codes = [
            reply.code for reply in pool.map(lambda n: fleet.send(1 + n % 2, tools=tools), range(8))
        ]
    assert (codes.count(None), codes.count("APPROVAL_REQUIRED")) == (1, 7)
    seen = fleet.replicas[0].send(f"/v1/approvals/{request_id}", key="ana-key")
    assert seen.json["status"] == "consumed"


def test_held_history_goes_on_through_another_replica(fleet):
    fleet.provider.reply = FORMATS["responses"]().reply(False, "It is [EMAIL_1].")
    first, second, _ = (replica.client(key="ana-key").responses for replica in fleet.replicas)
    earlier = first.create(model="m", input=f"I am {EMAIL}")
    answer = second.create(model="m", input="Who am I?", previous_response_id=earlier.id)
    assert answer.output_text == f"It is {EMAIL}." and EMAIL not in fleet.provider.everything


def test_calls_are_refused_while_the_database_is_down_and_resume_by_themselves(fleet):
    statuses, is_over = [[], [], []], threading.Event()

    def load(number):
        for _ in itertools.takewhile(lambda _: not is_over.wait(0.005), range(3000)):
            statuses[number % 3].append(fleet.send(number, "loaded").status)

    def all_answer(status):
        eventually(lambda: all(own[-4:] == [status] * 4 for own in statuses), 60)

    with ThreadPoolExecutor(6) as pool:
        loads = [pool.submit(load, number) for number in range(6)]
        try:
            all_answer(200)
            fleet.database.stop()
            all_answer(503)
            sent = len(fleet.provider.received)
            assert [fleet.send(n, "loaded").status for n in range(3)] == [503] * 3
            assert [fleet.replicas[0].send(page).status for page in ("/healthz", "/readyz")] == [
                200,
                503,
            ]
            assert len(fleet.provider.received) == sent
            fleet.database.start()
            all_answer(200)
        finally:
            is_over.set()
            fleet.database.start()
    assert not any(one.result() for one in loads) and set(itertools.chain(*statuses)) == {200, 503}
    # A reservation whose commit was cut off may stand, though its call was never sent.
    assert 0 <= fleet.spent("loaded") - len(fleet.provider.received) <= len(loads)
