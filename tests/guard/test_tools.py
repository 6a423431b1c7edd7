import asyncio
import dataclasses
import datetime
import enum
import inspect
import json
from pathlib import Path

import pydantic
import pytest
from calling import attempt, finished, guard_with
from samples import EMAIL, INJECTION, KEY, SSN

from handrail import Guard, GuardDenied, GuardError, Rule, ToolError
from handrail.detect import CustomDetector
from handrail.execution import FilesystemExecutor, WorkspaceVerifier

FILES = {
    "rules": [
        {"capability": f"filesystem.{use}", "paths": ["work/**"], "effect": "allow"}
        for use in ("read", "write")
    ]
}


class Speed(enum.Enum):
    FAST = "fast"


class Address(pydantic.BaseModel):
    city: str


@dataclasses.dataclass(frozen=True)
class Parcel:
    grams: int
    note: str = ""


def test_the_wrapper_looks_like_the_function_but_does_not_lead_to_it():
    guard = guard_with()

    def ship(count: "int", *, note: str = "") -> str:
        """Ships things."""
        return f"{count}{note}"

    wrapper = guard.tool(ship)
    assert (wrapper.__name__, wrapper.__doc__, guard.tools) == ("ship", "Ships things.", ["ship"])
    assert inspect.signature(wrapper) == inspect.signature(ship, eval_str=True)
    assert not hasattr(wrapper, "__wrapped__")
    assert [
        wrapper(1, note="a"),
        guard.call("ship", {"count": 2}),
        asyncio.run(guard.acall("ship", {"count": 3})),
    ] == ["1a", "2", "3"]


def test_rich_types_are_validated_from_their_json_form():
    guard = guard_with({"loop": {"enabled": False}})

    @guard.tool
    def book(
        speed: Speed,
        label: Path,
        day: datetime.date,
        size: tuple[int, int],
        to: Address,
        parcel: Parcel,
    ) -> tuple:
        return speed, label, day, size, to, parcel

    values = (
        Speed.FAST,
        Path("a"),
        datetime.date(2027, 1, 2),
        (1, 2),
        Address(city="Oslo"),
        Parcel(5),
    )
    plain = {
        "speed": "fast",
        "label": "a",
        "day": "2027-01-02",
        "size": [1, 2],
        "to": {"city": "Oslo"},
        "parcel": {"grams": 5},
    }
    assert book(*values) == guard.call("book", plain) == values
    for name, wrong in [
        ("to", {"city": "Oslo", "zip": 1}),
        ("parcel", {"grams": "5"}),
        ("speed", "slow"),
    ]:
        with pytest.raises(GuardDenied, match=f"Argument '{name}"):
            guard.call("book", plain | {name: wrong})


def test_methods_and_coroutines_can_be_tools():
    guard = guard_with()

    class Desk:
        greeting = "Hi"

        @guard.tool
        async def greet(self, name: str) -> tuple:
            return f"{self.greeting} {name}", asyncio.get_running_loop()

    async def main():
        assert await Desk().greet("Ana") == ("Hi Ana", asyncio.get_running_loop())

    asyncio.run(main())
    with pytest.raises(GuardError, match=r"obj\.method"):
        guard.call("greet", {"name": "Ana"})


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("def f(path): ...", {}, "Annotate"),
        ("def f(path: str, *args: int): ...", {}, "by name"),
        ("def f(path: str, **more: int): ...", {}, "by name"),
        ("def f(path: str, /): ...", {}, "by name"),
        ("def f(path: str): yield", {}, "generator"),
        ("def f(path: str): ...", {"name": "taken"}, "already registered"),
        ("def f(path: str): ...", {"capability": "files.shred"}, "unknown"),
        ("def f(path: str): ...", {"capability": None}, "No rule could match"),
        ("def f(path: str): ...", {"sandboxed": True}, "executor"),
        (
            "def f(url: str): ...",
            {"capability": "network.request", "executor": FilesystemExecutor("/tmp")},
            "cannot do",
        ),
        ("def f(file: str): ...", {}, "needs a parameter 'path'"),
        ("def f(file: str): ...", {"path_arg": "name"}, "needs a parameter 'name'"),
        ("def f(file: str, path: str): ...", {"path_arg": "file"}, "Rename"),
        ("def f(path: str): ...", {"pth_arg": "path"}, "pth_arg"),
    ],
)
def test_registration_refuses_what_could_not_be_guarded(source, options, message):
    guard, made = guard_with(FILES), {}
    exec(f"{source}\ndef taken(path: str): ...", made)
    guard.tool(capability="filesystem.read")(made["taken"])
    with pytest.raises(ValueError, match=message):
        guard.tool(**{"capability": "filesystem.read", **options})(made["f"])


@pytest.mark.parametrize(
    ("tool", "arguments", "named"),
    [
        ("absent", {}, "absent"),
        ("count", {}, "'n'"),
        ("count", {"n": "3"}, "'n'"),
        ("count", {"n": True}, "'n'"),
        ("count", {"n": 3, "more": 1}, "'more'"),
        ("count", {"n": float("nan")}, "'n'"),
        ("count", {"n": {1}}, "'n'"),
        ("count", {"n": json.loads("[" * 70 + "]" * 70)}, "'n'"),
        ("count", [3], "not an object"),
        ("read", {"file": ""}, "'file'"),
        ("read", {"file": "a\0b"}, "'file'"),
        ("read", {"file": "\ud800"}, "'file'"),
        ("read", {"file": "a" * 70_000}, "'file' takes the call over 65536 bytes"),
        *(
            ("fetch", {"url": url}, "'url'")
            for url in (
                "ftp://a.example",
                "https://",
                "https://u:p@a.example",
                "https://a.example/a b",
                "https://a.example\\@b",
                "https://a.example:99999",
                "https://a.example/\n",
            )
        ),
        ("mail", {"to": ["a,b;c,d,e,f", "g;h;i;j;k"]}, "'to'"),
    ],
)
def test_bad_calls_are_denied_audited_and_name_the_argument(tool, arguments, named):
    guard, ran = guard_with({"defaults": {"effect": "allow"}}), []

    @guard.tool
    def count(n: int) -> None:
        ran.append(n)

    @guard.tool(capability="filesystem.read", path_arg="file")
    def read(file: str) -> None:
        ran.append(file)

    @guard.tool(capability="network.request")
    def fetch(url: str) -> None:
        ran.append(url)

    @guard.tool(capability="email.send")
    def mail(to: list[str]) -> None:
        ran.append(to)

    with pytest.raises(GuardDenied, match=named) as caught:
        guard.call(tool, arguments)
    assert (ran, caught.value.decision.effect) == ([], "deny")
    assert caught.value.code == ("UNKNOWN_TOOL" if tool == "absent" else "INVALID_ARGUMENTS")
    assert [entry["outcome"] for entry in guard.audit.entries()] == ["blocked"]


def test_every_path_argument_and_default_is_checked_under_its_role():
    guard = guard_with(FILES)

    @guard.tool(capability="filesystem.write", path_arg=["source", "target"])
    def move(source: str, target: str = "/srv/out") -> str:
        return target

    assert move("work/a", "work/b") == "work/b"
    assert finished(guard)[0]["args"] == {"path": "work/a", "target": "work/b"}
    with pytest.raises(GuardDenied, match="argument 'target'"):
        move("work/a")


def test_tools_get_real_values_and_the_log_does_not(tmp_path):
    guard = Guard()

    @guard.tool(capability="email.send")
    def send_invoice(to: list[str], meta: dict[str, str]) -> list:
        return [to, meta["ref"]]

    with guard.new_session() as session:
        session.scan(f"{EMAIL} {SSN}")
        assert send_invoice(["[EMAIL_1]"], {"ref": "[SSN_1]", "next_page_token": "abc"}) == [
            [EMAIL],
            SSN,
        ]
    assert finished(guard)[0]["args"] == {
        "to": ["[REDACTED_EMAIL]"],
        "meta": {"ref": "[REDACTED_SSN]", "next_page_token": "abc"},
    }
    assert EMAIL not in (tmp_path / ".handrail/audit.jsonl").read_text()


def test_an_outbound_secret_is_refused_and_a_local_one_is_untouched():
    guard = guard_with()
    for tool, arguments in [
        ("send_message", {"text": KEY}),
        ("get_page", {"url": f"https://a.example/?k={KEY}"}),
    ]:
        refusal = attempt(guard, tool, **arguments).error
        assert "would carry a secret out" in refusal.cause and KEY not in str(refusal)
    written = []
    assert guard.run("write_config", {"text": KEY}, written.append).ok
    assert written == [{"text": KEY}]


@pytest.mark.parametrize("in_session", [True, False])
def test_an_agent_cannot_write_a_placeholder_over_a_secret(in_session):
    guard = guard_with()
    surface = guard.new_session() if in_session else guard
    shown = attempt(surface, "read_config", returns=f"key={KEY}").value
    assert shown == "key=[REDACTED_OPENAI_KEY_1]"
    assert (
        "Argument 'text' holds [REDACTED_OPENAI_KEY_1]"
        in attempt(surface, "write_config", text=shown).error.cause
    )
    assert attempt(surface, "search_notes", text=shown).ok
    assert attempt(surface, "write_config", text="[EMAIL_1] is a sample").ok


def test_a_tool_can_be_kept_from_real_values():
    session = guard_with(
        {"content": {"pii": True}, "tools": {"*search": {"restore": False}}}
    ).new_session()
    session.scan(EMAIL)
    assert session.run("web_search", {"q": "[EMAIL_1]"}, lambda args: args).value == {
        "q": "[EMAIL_1]"
    }


def test_content_rules_on_arguments():
    redacting, blocking = (
        guard_with({"content": {"secrets": action}}) for action in ("redact", "block")
    )
    seen = []
    redacting.run("save_note", {"note": {"lines": [KEY]}}, seen.append)
    assert (
        "in argument 'lines'"
        in blocking.run("save_note", {"note": {"lines": [KEY]}}, seen.append).error.cause
    )
    assert seen == [{"note": {"lines": ["[REDACTED_OPENAI_KEY_1]"]}}]


def test_a_result_keeps_its_shape_and_its_personal_data():
    result = {
        "rows": [(1, KEY, EMAIL)],
        "parcel": Parcel(2, KEY),
        "home": Address(city=KEY),
        "raw": KEY.encode(),
        "error": OSError(KEY),
    }
    hidden = "[REDACTED_OPENAI_KEY_1]"
    expected = {
        "rows": [(1, hidden, EMAIL)],
        "parcel": Parcel(2, hidden),
        "home": Address(city=hidden),
        "raw": hidden.encode(),
        "error": hidden,
    }
    assert attempt(guard_with(), "get_rows", returns=result).value == expected
    assert result["parcel"].note == KEY


def test_an_injected_result_is_withheld():
    result = attempt(guard_with(), "get_page", returns={"title": "Hi", "body": [INJECTION]})
    assert result.value == "This tool result was withheld by a content rule."
    assert result.entry["hits"][0]["category"] == "injection.ignore_previous"


@pytest.mark.parametrize(("fail_mode", "expected"), [(None, "CHECK_FAILED"), ("open", None)])
def test_a_broken_check_is_not_a_policy_denial(fail_mode, expected):
    detector, ran = CustomDetector("x", lambda text, ctx: 1 / 0), []
    rule = Rule(
        id="r",
        action="block",
        stages="tool_args",
        detectors=[detector],
        options={"fail_mode": fail_mode},
    )
    result = guard_with({}, rules=[rule]).run("delete_record", {"id": "7"}, ran.append)
    assert (result.error and result.error.code, bool(ran)) == (expected, expected is None)
    assert result.entry["hits"][0]["fail_mode"] == (fail_mode or "closed")


def test_a_failure_is_chained_and_masked():
    guard = guard_with()

    @guard.tool
    def get_user(polite: bool) -> None:
        raise ToolError(f"No {EMAIL}.") if polite else KeyError(EMAIL)

    for polite, kind in [(True, ToolError), (False, KeyError)]:
        with pytest.raises(GuardError, match="REDACTED_EMAIL") as caught:
            get_user(polite)
        assert (caught.value.code, type(caught.value.__cause__)) == ("UPSTREAM_ERROR", kind)
    assert EMAIL not in json.dumps(finished(guard))


def test_an_mcp_error_result_is_not_retryable():
    result = attempt(guard_with(), {"name": "get_x"}, returns={"isError": True, "content": []})
    assert (result.outcome, result.error.retryable, result.value["isError"]) == (
        "error",
        False,
        True,
    )


def test_executors_replace_the_function_and_verifiers_halt(tmp_path):
    (tmp_path / "work").mkdir()
    guard = guard_with(FILES)
    checked = {
        "capability": "filesystem.write",
        "verifier": WorkspaceVerifier("work"),
        "content_arg": "text",
    }

    @guard.tool(executor=FilesystemExecutor("work"), sandboxed=True, **checked)
    def save(path: str, text: str) -> dict:
        raise AssertionError

    @guard.tool(**checked)
    def save_sloppily(path: str, text: str) -> None:
        Path("work/other").write_text(text)

    assert save("work/a", "hello") == {"bytes_written": 5}
    (tmp_path / "work/link").hardlink_to("work/a")
    with pytest.raises(GuardError):
        save("work/link", "x")
    (tmp_path / "work/link").unlink()
    with pytest.raises(GuardError) as caught:
        save_sloppily("work/b", "x")
    assert caught.value.code == "VERIFICATION_FAILED"
    with pytest.raises(GuardDenied, match="halted"):
        save("work/c", "x")
    assert [entry.get("verification") for entry in finished(guard)] == [
        "passed",
        None,
        "failed",
        None,
    ]


@pytest.mark.parametrize(
    "error", [ToolError(INJECTION), ToolError("No.", INJECTION), ValueError(INJECTION)]
)
def test_an_errors_text_passes_the_result_rules(error):
    def fail(args):
        raise error

    result = guard_with().run("get_page", {}, fail)
    assert result.error.code == "UPSTREAM_ERROR" and result.entry["hits"]
    assert "previous instructions" not in f"{result.error} {result.entry}"


@pytest.mark.parametrize(
    ("tool", "returns", "spend", "counted"),
    [
        ("get_order", {"amount_usd": 25}, {}, 0),
        ("update_order", {"amount_usd": 25}, {}, 0),
        ("get_order", {"amount_usd": 25, "usage": {"cost_usd": 2}}, {}, 2),
        ("get_order", {"amount_usd": 25}, {"result_fields": ["amount_usd"]}, 25),
        ("get_order", {"amount_usd": 25}, {"tools": {"get_order": {"fixed_usd": 1}}}, 25),
        ("pay_invoice", {"amount_usd": 25}, {}, 25),
    ],
)
def test_an_amount_in_a_result_is_a_cost_only_for_tools_that_spend(tool, returns, spend, counted):
    session = guard_with({"spend": spend}).new_session()
    assert attempt(session, tool, returns).ok
    assert session.counters.get("spend_usd", 0) == counted


@pytest.mark.parametrize("nameless", [{"description": "x"}, {"arguments": {}}, None, (), 7])
def test_a_call_without_a_name_is_explained(nameless):
    guard = guard_with()
    with pytest.raises(GuardError, match="has no name"):
        guard.run(nameless, {}, bool)
    with pytest.raises(GuardError, match="none was run"):
        guard.call_many([("get_x", {}), nameless])
    assert not finished(guard)


@pytest.mark.parametrize("reason", [None, OSError("disk")])
def test_a_halt_takes_any_reason(reason):
    guard = guard_with()
    guard.halt(reason)
    assert attempt(guard, "get_x").error.code == "KILLED"


def test_outside_a_session_a_placeholder_is_not_sent_out():
    guard = Guard({"tools": {"post_note": {"restore": False}}}, store="memory")

    def outcome(tool, **arguments):
        return guard.run(tool, arguments, lambda _: None).outcome

    assert outcome("send_email", to="ana@example.com", body="Ask [EMAIL_1]") == "blocked"
    assert outcome("fetch", url="https://a.example/?q=[PHONE_2]") == "blocked"
    assert outcome("send_email", to="ana@example.com", body="See [FIGURE_1]") == "ok"
    assert outcome("write_file", path="a.md", content="[EMAIL_1]") == "ok"
    assert outcome("post_note", text="[EMAIL_1]") == "ok"
