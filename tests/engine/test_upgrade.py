"""Rows of layout 1 that the release's fixtures do not have."""

from pathlib import Path

from samples import EMAIL, SSN

from handrail import Guard, Vault
from handrail.calls.approvals import Request
from handrail.calls.state import dump
from handrail.content import InMemoryVaultStore
from handrail.store import SqliteStore


def store_with(rows_by_key):
    store = SqliteStore(".handrail/state.db")
    store.write(lambda rows: [rows.put(key, value) for key, value in rows_by_key.items()])
    return store


def test_a_damaged_row_stops_no_other_run():
    store_with(
        dict.fromkeys(
            ["one-way/run/1/a/r", "run/1/a/r", "flow/0/1", "paused/x", "history/x"], b'{"ent'
        )
    )
    assert Guard().new_session(run_id="other").run("get_order", {}, dict).ok


def test_a_vault_in_the_users_own_store_keeps_its_values():
    vaults, vault = InMemoryVaultStore(), Vault()
    vault.placeholder("pii.email", EMAIL)
    vaults.save("run/5/agent/r", vault)
    store_with({"run/5/agent/r": b"{}"})
    session = Guard(vault_store=vaults).new_session(run_id="r")
    assert session.run("get_user", {"email": "[EMAIL_1]"}, dict).value == {"email": EMAIL}


def test_no_older_copy_of_a_row_stays_in_the_files():
    request = Request(
        "pay", "0" * 64, {"ssn": SSN}, "agent", "r", True, None, "test", "/", id="apr_1"
    )
    request.expires_at = 2**33
    store = store_with({"approval/apr_1": dump(request)})
    guard = Guard(store=store)
    guard.run("get_order", {}, dict)
    assert guard.approvals()[0].arguments == {"ssn": SSN}
    assert not any(SSN.encode() in file.read_bytes() for file in Path(".handrail").iterdir())
