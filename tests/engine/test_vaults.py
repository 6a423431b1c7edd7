"""Vaults that outlive a process."""

import asyncio
import multiprocessing
import stat
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import EMAIL, OTHER_EMAIL

from handrail import Guard, GuardError, PolicyError
from handrail.content import Vault
from handrail.store import MemoryStore, StoredVaults, VaultConflict
from handrail.store.vault_copies import VaultCopy

KEY = "k" * 32
STORED = {"content": {"pii": "redact"}, "state": {"vaults": "stored"}}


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


def test_a_vault_expires_unless_it_is_used(monkeypatch):
    vaults, began = StoredVaults(MemoryStore(), KEY, lifetime_s=100), time.time()
    for name in ("used", "idle"):
        vaults.save(name, holding(EMAIL))
    monkeypatch.setattr(time, "time", lambda: began + 60)
    vaults.save("used", vaults.load("used"))
    monkeypatch.setattr(time, "time", lambda: began + 120)
    assert vaults.load("used") and vaults.load("idle") is None


def test_a_clash_that_cannot_be_renamed_is_refused():
    vaults = StoredVaults(MemoryStore(), KEY)
    vaults.save("a", holding(EMAIL))
    with pytest.raises(VaultConflict):
        vaults.save("a", holding(OTHER_EMAIL))
    assert vaults.load("a").values == {"[EMAIL_1]": EMAIL, "[EMAIL_2]": OTHER_EMAIL}


@given(st.lists(st.tuples(st.integers(0, 2), st.lists(st.integers(0, 12), max_size=4))))
def test_stale_copies_never_give_a_placeholder_two_meanings(turns):
    vaults, copies, told = StoredVaults(MemoryStore(), KEY), [VaultCopy() for _ in "abc"], {}
    for who, numbers in turns:
        copies[who].reserve(f"[EMAIL_{n - 7}]" for n in numbers if n > 9)
        tokens = {str(n): copies[who].placeholder("pii.email", str(n)) for n in numbers}
        renames = vaults.merge("a", copies[who])
        for value, token in tokens.items():
            assert told.setdefault(renames.apply(token), value) == value
            assert copies[who].restore(renames.apply(token)) == value
        assert vaults.load("a").values == told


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
    vaults, late = StoredVaults(MemoryStore(), KEY), holding(OTHER_EMAIL)
    late.urls.add("crm.example/?to=[EMAIL_1]")
    vaults.merge("r", holding(EMAIL))
    vaults.merge("r", late)
    assert vaults.load("r").urls == {"crm.example/?to=[EMAIL_2]"}


def test_a_newer_vault_is_not_blamed_on_the_key():
    vaults = StoredVaults(store := MemoryStore(), KEY)
    vaults.save("r", holding(EMAIL))
    store.write(lambda rows: rows.put("vault/r", b"\x02" + rows.get("vault/r")[0][1:]))
    with pytest.raises(GuardError, match="newer Handrail"):
        vaults.load("r")
