"""A failure costs one call, and repeats that somebody asked for are no loop."""

import asyncio
import json
import sqlite3
from pathlib import Path

import pytest
from calling import attempt, code_of, codes, guard_with
from drivers.scripted import following, shop
from gateways import cleanup, serve  # noqa: F401
from integrations.framework.test_adapters import WITH_MODEL, Stage, outcomes
from provider import completion, streamed, tool_call
from proxying import npm_server, over_http, write_policy

from handrail import Guard, GuardError, load_policy, run_agent_loop
from handrail.calls.tool import describe_tool

ROLL = ("dice_roll", {"sides": 6})
LOOP = "LOOP_DETECTED"


def test_a_typo_costs_one_call():
    guard, database = Guard(store="memory"), sqlite3.connect(":memory:")

    @guard.tool
    def run_sql(sql: str) -> list:
        return database.execute(sql).fetchall()

    with guard.new_session():
        with pytest.raises(GuardError, match="syntax error") as raised:
            run_sql("CREAT TABLE t (n)")
        assert (raised.value.code, raised.value.retryable) == ("UPSTREAM_ERROR", True)
        run_sql("CREATE TABLE t (n)")
        assert run_sql("SELECT count(*) FROM t") == [(0,)]


@pytest.mark.parametrize("policy", [None, {"on_tool_error": "continue"}])
def test_a_failed_verification_halts_whatever_the_policy(policy):
    class Doubter:
        def before(self, action):
            return None

        def after(self, action, before, result):
            raise ValueError("The file differs.")

    guard = guard_with(policy)

    @guard.tool(verifier=Doubter())
    def save_note() -> None: ...

    with guard.new_session() as session:
        with pytest.raises(GuardError, match="verification"):
            save_note()
        assert "halted" in attempt(session, "get_note").error.cause


@pytest.mark.parametrize("name", WITH_MODEL)
def test_an_adapter_gives_the_model_a_registered_tools_error(name, provider):
    def update_order(number: int) -> str:
        """Update an order."""
        return str(10 // number)

    stage = Stage(name, provider)
    plan = ("update_order", {"number": 0}), ("update_order", {"number": 1}), "Done."
    tools = shop(stage.kind.is_async, [update_order])
    assert stage.run(Guard(), "Go", *plan, tools=tools, registered=True).text == "Done."
    assert "ZeroDivisionError" in stage.last_request
    assert outcomes("update_order") == ["error", "ok"]


def replying(provider, *calls, steps=1, is_streamed=False):
    """The model makes these calls in each of its first `steps` replies of a turn."""

    def reply(body):
        roles = [message["role"] for message in reversed(body["messages"])]
        if roles[: roles.index("user")].count("assistant") >= steps:
            return streamed("Done.") if is_streamed else completion("Done.")
        made = [tool_call(*call, f"c{len(roles)}_{n}") for n, call in enumerate(calls)]
        return streamed(calls=made) if is_streamed else completion(calls=made)

    provider.reply = reply


def turn(client, surface, messages):
    """The outcomes of the calls that one user's message leads to."""
    messages.append({"role": "user", "content": "Again, please."})
    seen = []
    while True:
        message = client.chat.completions.create(model="m", messages=messages).choices[0].message
        messages.append(message.to_dict())
        if not message.tool_calls:
            return seen
        for call in message.tool_calls:
            arguments = json.loads(call.function.arguments)
            seen.append(code_of(attempt(surface, call.function.name, 4, **arguments)))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": "4"})


@pytest.fixture(params=["session", "no session"])
def wrapped(request, provider):
    guard = Guard(store="memory")
    with guard.new_session() if request.param == "session" else provider.client():
        yield guard.wrap(provider.client()), guard


@pytest.mark.parametrize("keeps_history", [True, False])
def test_the_same_call_on_separate_turns_is_no_loop(wrapped, provider, keeps_history):
    replying(provider, ROLL)
    history = []
    assert [turn(*wrapped, history if keeps_history else []) for _ in range(4)] == [["ok"]] * 4


@pytest.mark.parametrize(
    ("calls", "steps", "expected"),
    [
        ([ROLL] * 3, 1, ["ok"] * 3),
        ([ROLL], 4, ["ok", "ok", LOOP, LOOP]),
        ([ROLL] * 3, 3, ["ok"] * 6 + [LOOP] * 3),
        ([ROLL] * 13, 1, ["ok"] * 11 + [LOOP] * 2),
        ([("send_sms", {"text": "Hi"})] * 3, 1, ["ok", "ok", LOOP]),
    ],
)
def test_copies_in_one_reply_count_once(wrapped, provider, calls, steps, expected):
    replying(provider, *calls, steps=steps)
    assert turn(*wrapped, []) == expected


def test_a_reply_excuses_only_as_many_copies_as_it_made(wrapped, provider):
    replying(provider, ROLL, ROLL)
    turn(*wrapped, [])
    assert codes(wrapped[1], "dice_roll", 3, sides=6) == ["ok", "ok", LOOP]


def test_the_loop_tells_turns_and_copies_from_a_loop(provider):
    guard, messages = Guard(store="memory"), []

    @guard.tool
    def dice_roll(sides: int, label: str = "") -> int:
        return 4

    def ask(session):
        messages.append({"role": "user", "content": "Roll."})
        events = run_agent_loop(guard, provider.client(), messages, model="m", session=session)
        return [event.outcome for event in events if hasattr(event, "outcome")]

    session = guard.new_session()
    replying(provider, ROLL, ROLL, ROLL, is_streamed=True)
    assert [ask(session) for _ in range(3)] == [["ok"] * 3] * 3
    replying(provider, ROLL, steps=3, is_streamed=True)
    assert ask(session) == ["ok", "ok", "halted"]


def once_a_turn():
    steps = iter([ROLL, "Done."])
    return lambda body: following(next(steps))(body)


def tripled(reply):
    """A whole reply in any format, with each of its calls three times over."""
    if isinstance(reply, dict):
        return {key: tripled(value) for key, value in reply.items()}
    if isinstance(reply, list) and reply and {"function", "functionCall", "call_id"} & {*reply[0]}:
        ids = [key for key in ("id", "call_id") if key in reply[0]]
        return [reply[0] | {key: f"{reply[0][key]}{n}" for key in ids} for n in range(3)]
    return list(map(tripled, reply)) if isinstance(reply, list) else reply


@pytest.mark.parametrize("name", WITH_MODEL)
def test_an_adapter_tells_turns_and_copies_from_a_loop(name, provider):
    def dice_roll(sides: int, label: str = "") -> int:
        """Roll a die."""
        return 4

    stage, guard = Stage(name, provider), Guard()
    tools = shop(stage.kind.is_async, [dice_roll])

    def ask(thread, reply):
        def act(driver):
            provider.reply = reply
            return driver.run("Roll.", thread)

        stage.play(guard, ["Done."], act, tools=tools)

    for _ in range(3):
        ask("ticket-1", once_a_turn())
    ask("ticket-2", lambda body: tripled(following(ROLL, "Done.")(body)))
    ask("ticket-3", following(ROLL, ROLL, ROLL, "Done."))
    assert outcomes("dice_roll") == ["ok"] * 8 + ["halted"]


def test_the_gateway_tells_turns_and_copies_from_a_loop(serve, provider):  # noqa: F811
    client, elsewhere = serve().client(), guard_with({"loop": {"enabled": False}})
    replying(provider, ROLL, ROLL, ROLL, steps=2)
    history = []
    assert [turn(client, elsewhere, history) for _ in range(3)] == [["ok"] * 6] * 3
    replying(provider, ROLL, ROLL, ROLL, steps=3)
    with pytest.raises(Exception, match="called 3 times"):
        turn(client, elsewhere, history)


def test_copies_in_one_batch_count_once():
    guard = guard_with()

    @guard.tool
    def dice_roll(sides: int) -> int:
        return 4

    batches = [list(map(code_of, guard.call_many([ROLL] * 3))) for _ in range(3)]
    assert batches == [["ok"] * 3, ["ok"] * 3, [LOOP] * 3]


def test_a_trusted_text_begins_a_turn():
    session = guard_with().new_session()
    for _ in range(3):
        session.trust("Roll.")
        assert codes(session, "dice_roll", 2) == ["ok", "ok"]
    assert codes(session, "dice_roll", 1) == [LOOP]


@pytest.mark.parametrize(
    ("name", "deletes"),
    [
        *((name, False) for name in ("edit_file", "write_file", "move_file", "run_command")),
        *((name, False) for name in ("dropbox_upload", "set_dropdown", "browser_click")),
        *((name, True) for name in ("delete_file", "dropbox_delete", "git_reset", "trash_mail")),
        *((name, True) for name in ("redis_del", "helm_uninstall", "empty_bucket")),
    ],
)
def test_a_destructive_hint_is_a_delete_only_if_the_name_agrees(name, deletes):
    tool = describe_tool(name, load_policy({}), annotations={"destructiveHint": True})
    assert ("deletes" in tool.counters) == deletes


def test_editing_through_the_filesystem_server_deletes_nothing(tmp_path):
    (folder := tmp_path / "files").mkdir()
    write_policy(npm_server("filesystem", folder), caps={"per_run": {"deletes": 0}})
    path = str(folder / "count.txt")

    async def main():
        async with over_http() as client:
            written = await client.call_tool("write_file", {"path": path, "content": "0"})
            assert not written.is_error, written
            for n in range(11):
                edit = {"oldText": str(n), "newText": str(n + 1)}
                await client.call_tool("edit_file", {"path": path, "edits": [edit]})

    asyncio.run(main())
    assert Path(path).read_text() == "11"
