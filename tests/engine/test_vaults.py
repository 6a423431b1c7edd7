"""Vaults that outlive a process."""

import asyncio
import multiprocessing
import shutil
import stat
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import EMAIL, OTHER_EMAIL

from handrail import Guard, GuardError, PolicyError
from handrail.audit import MemoryLog
from handrail.content import Vault
from handrail.steps import run
from handrail.store import MemoryStore, StoredVaults

KEY = "k" * 32
GITHUB_TOKEN = "ghp_" + "Zq7Lm2Vx9Rt4Bn8Kd3Wp6Hs1Jf5Yc0Ga7Ue2"
STORED = {"content": {"pii": "redact"}}


def holding(*values):
    vault = Vault()
    for value in values:
        vault.placeholder("pii.email", value)
    return vault


def test_a_named_run_resumes_and_nothing_is_on_disk_in_clear():
    assert Guard(STORED).new_session(run_id="r").scan(EMAIL).text == "[EMAIL_1]"
    again = Guard(STORED).new_session(run_id="r")
    assert again.scan(f"{OTHER_EMAIL} {EMAIL}").text == "[EMAIL_2] [EMAIL_1]"
    assert Guard(STORED).new_session(run_id="r").restore("[EMAIL_2]") == OTHER_EMAIL
    assert Guard(STORED).new_session("other", "r").restore("[EMAIL_1]") == "[EMAIL_1]"
    assert not any(EMAIL.encode() in file.read_bytes() for file in Path(".handrail").iterdir())
    assert stat.S_IMODE(Path(".handrail/vault.key").stat().st_mode) == 0o600


def test_a_key_that_is_missing_short_or_wrong_is_named(monkeypatch):
    policy = {**STORED, "state": {"vault_key_env": "OUR_KEY"}}
    with pytest.raises(PolicyError, match="OUR_KEY is unset"):
        Guard(policy)
    monkeypatch.setenv("OUR_KEY", "short")
    with pytest.raises(PolicyError, match="shorter than 32"):
        Guard(policy)
    monkeypatch.setenv("OUR_KEY", KEY)
    Guard(policy).new_session(run_id="r").scan(EMAIL)
    monkeypatch.setenv("OUR_KEY", KEY.upper())
    with pytest.raises(GuardError, match="another key"):
        Guard(policy).new_session(run_id="r").scan(EMAIL)


def test_a_row_opens_under_its_own_name_only():
    store = MemoryStore()
    vaults = StoredVaults(store, KEY)
    vaults.save("a", holding("\ud800" + EMAIL))
    store.write(lambda rows: rows.put("vault/b", rows.get("vault/a")[0]))
    assert vaults.load("a").values == {"[EMAIL_1]": "\ud800" + EMAIL}
    with pytest.raises(GuardError, match="cannot be opened"):
        vaults.load("b")


def test_a_vault_expires_unless_it_is_used_and_its_numbers_stay_taken(monkeypatch):
    guard, began = Guard(STORED | {"state": {"vault_days": 100}}), time.time()
    for name in ("used", "idle"):
        guard.new_session(run_id=name).scan(EMAIL)
    monkeypatch.setattr(time, "time", lambda: began + 60 * 86400)
    guard.new_session(run_id="used").scan("Hello")
    monkeypatch.setattr(time, "time", lambda: began + 120 * 86400)
    used, idle = (guard.new_session(run_id=name) for name in ("used", "idle"))
    assert (used.restore("[EMAIL_1]"), idle.restore("[EMAIL_1]")) == (EMAIL, "[EMAIL_1]")
    assert idle.scan(OTHER_EMAIL).text == "[EMAIL_2]"
    assert idle.run("save_note", {"text": "[EMAIL_1]"}, str).error.code == "INVALID_ARGUMENTS"


def keeper_of(session):
    """The keeper and the run, to play several operations that overlap."""
    return session.engine._services.vaults, session.conversation._run


def test_a_clash_that_cannot_be_renamed_is_refused():
    keeper, local = keeper_of(session := Guard(STORED).new_session(run_id="r"))
    late = run(keeper.load(local))
    late.placeholder("pii.email", OTHER_EMAIL)
    session.scan(EMAIL)
    with pytest.raises(GuardError, match="at the same moment"):
        run(keeper.save_sent(local, late))
    assert session.restore("[EMAIL_1] [EMAIL_2]") == f"{EMAIL} {OTHER_EMAIL}"


@pytest.mark.parametrize("place", ["stored", "memory"])
@given(st.lists(st.tuples(st.integers(0, 2), st.lists(st.integers(0, 12), max_size=4))))
def test_stale_copies_never_give_a_placeholder_two_meanings(place, turns):
    store, told = MemoryStore(), {}
    policy = STORED | {"state": {"vaults": place}}
    sessions = [Guard(policy, MemoryLog(), store=store).new_session(run_id="r") for _ in "abc"]
    workers = list(map(keeper_of, sessions))
    copies = [run(keeper.load(local)) for keeper, local in workers]
    for who, numbers in turns:
        (keeper, local), own = workers[who], copies[who]
        own.reserve(f"[EMAIL_{n - 7}]" for n in numbers if n > 9)
        values = [f"{'aA'[n % 2]}{n // 2}@x.org" for n in numbers]
        tokens = {value: own.placeholder("pii.email", value) for value in values}
        renames = run(keeper.save(local, own))
        for value, token in tokens.items():
            assert told.setdefault(renames.apply(token), value) == value
            assert own.restore(renames.apply(token)) == value
    for token, value in told.items():
        assert {s.restore(token) for s in sessions} <= (
            {value} if place == "stored" else {value, token}
        )
        if (first := token.rpartition("_")[0] + "]") in told:
            assert told[first].lower() == value.lower()


def redact_many(name):
    session = Guard(STORED).new_session(run_id="r")
    addresses = [f"{name}{number}@brindlewick.org" for number in range(20)]

    async def one(address):
        if len(address) % 2:
            return (await session.ascan(address)).text
        stream = session.stream("llm_request")
        return await stream.afeed(address) + await stream.aclose()

    async def together():
        return await asyncio.gather(*map(one, addresses))

    return list(zip(asyncio.run(together()), addresses, strict=True))


def test_processes_add_to_one_vault_at_once():
    with multiprocessing.get_context("fork").Pool(3) as pool:
        pairs = [pair for own in pool.map(redact_many, "abc") for pair in own]
    session = Guard(STORED).new_session(run_id="r")
    assert len(dict(pairs)) == 60
    assert all(token != address == session.restore(token) for token, address in pairs)


def test_the_users_own_url_is_restored_in_another_process():
    for text in (EMAIL, f"Open https://crm.example/?to={EMAIL}"):
        shown = Guard(STORED).new_session(run_id="r").scan(text).text
    assert "[EMAIL_1]" in shown
    assert Guard(STORED).new_session(run_id="r").scan(shown, "llm_response").text == text


def test_the_users_own_url_follows_a_renumbered_placeholder():
    vault, late = holding(EMAIL), holding(OTHER_EMAIL)
    late.urls.add("crm.example/?to=[EMAIL_1]")
    assert vault.absorb(late) == {"[EMAIL_1]": "[EMAIL_2]"}
    assert vault.urls == {"crm.example/?to=[EMAIL_2]"}


def test_a_newer_vault_is_not_blamed_on_the_key():
    vaults = StoredVaults(store := MemoryStore(), KEY)
    vaults.save("r", holding(EMAIL))
    store.write(lambda rows: rows.put("vault/r", b"\x02" + rows.get("vault/r")[0][1:]))
    with pytest.raises(GuardError, match="newer Handrail"):
        vaults.load("r")


@pytest.mark.parametrize("place", [{"vaults": "memory"}, None], ids=["values lost", "all lost"])
def test_a_placeholder_whose_meaning_is_lost_is_not_written_or_sent(place):
    def resumed():
        policy = {"content": {"pii": "redact", "secrets": "redact"}, "state": place or {}}
        return Guard(policy, store=None if place else "memory").new_session(run_id="r")

    shown = resumed().scan(f"{EMAIL} T={GITHUB_TOKEN}").text
    session = resumed()
    session.scan(shown)
    for tool, arguments in [
        ("write_file", {"text": shown.split()[1]}),
        ("send_email", {"to": "[EMAIL_1]"}),
    ]:
        assert session.run(tool, arguments, dict).error.code == "INVALID_ARGUMENTS"
    assert session.scan(OTHER_EMAIL).text == "[EMAIL_2]"


def test_text_that_only_looks_like_a_placeholder_may_be_written_back():
    text = "Secrets become [REDACTED_GITHUB_TOKEN_1], and addresses [EMAIL_1]."
    Guard().new_session(run_id="r").run("read_file", {}, lambda _: text)
    assert Guard().new_session(run_id="r").run("write_file", {"text": text}, dict).value == {
        "text": text
    }
    echoed = Guard().new_session()
    echoed.run("search", {"query": text}, lambda given: f"No match for {given['query']}")
    assert not echoed.run("write_file", {"text": text}, dict).ok


def test_an_unnamed_session_stores_nothing_and_its_id_resumes_safely():
    guard = Guard()
    session = guard.new_session()
    session.scan(EMAIL)
    assert not Path(".handrail").exists()
    assert guard.new_session(run_id=session.run_id).restore("[EMAIL_1]") == EMAIL
    elsewhere = Guard().new_session(run_id=session.run_id)
    assert (
        elsewhere.restore(elsewhere.scan(OTHER_EMAIL).text + "[EMAIL_1]")
        == f"{OTHER_EMAIL}[EMAIL_1]"
    )


def test_a_users_own_async_store_keeps_the_vaults():
    snapshots = {}

    class Snapshots:
        async def load(self, thread_id):
            return Vault.from_json(snapshots[thread_id]) if thread_id in snapshots else None

        async def save(self, thread_id, vault):
            snapshots[thread_id] = vault.to_json()

    first, second = (Guard(vault_store=Snapshots()).new_session(run_id="r") for _ in "ab")
    shown = [own.scan(f"u{n}@brindlewick.org").text for n, own in enumerate([first, second, first])]
    assert shown == ["[EMAIL_1]", "[EMAIL_2]", "[EMAIL_3]"]
    assert second.restore("[EMAIL_3]") == "u2@brindlewick.org"


def test_a_lost_placeholder_is_no_original_because_a_result_quotes_it():
    policy = {"content": {"pii": "redact", "secrets": "redact"}, "state": {"vaults": "memory"}}
    shown = (
        Guard(policy).new_session(run_id="r").scan(f"{EMAIL} {EMAIL.upper()} {GITHUB_TOKEN}").text
    )
    session = Guard(policy).new_session(run_id="r")
    session.run("read_notes", {}, lambda _: shown)
    assert [session.run("write_file", {"text": own}, dict).ok for own in shown.split()] == [
        False
    ] * 3


def test_every_way_into_one_run_counts_on_together():
    guard = Guard()
    unnamed = guard.new_session()
    again = guard.new_session(run_id=unnamed.run_id)
    assert [unnamed.scan(EMAIL).text, again.scan(OTHER_EMAIL).text] == ["[EMAIL_1]", "[EMAIL_2]"]
    named = guard.new_session(run_id="r")
    named.scan(OTHER_EMAIL, vault=named.scan(EMAIL).vault)
    assert named.scan("eve@brindlewick.net").text == "[EMAIL_3]"


def test_a_running_guard_moves_to_the_key_of_a_new_state_folder():
    guard = Guard()
    guard.new_session(run_id="old").scan(EMAIL)
    shutil.rmtree(".handrail")
    guard.new_session(run_id="new").scan(OTHER_EMAIL)
    assert Guard().new_session(run_id="new").restore("[EMAIL_1]") == OTHER_EMAIL


def test_an_emptied_key_file_is_named_and_not_replaced():
    Guard(STORED).new_session(run_id="r").scan(EMAIL)
    Path(".handrail/vault.key").write_text("")
    with pytest.raises(PolicyError, match=r"vault\.key is shorter") as refusal:
        Guard(STORED).new_session(run_id="r").scan(EMAIL)
    assert "backup" in refusal.value.fix
    assert Path(".handrail/vault.key").read_text() == ""
