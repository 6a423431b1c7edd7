import json
from pathlib import Path

import pytest
from calling import attempt, code_of


@pytest.mark.parametrize("flags", [[], ["--keep-grants"]])
def test_removing_an_approver_revokes_their_grants(cli, guard, flags):
    token = cli("approvers", "add", "bo", "--strong").stdout
    cli(
        "approve",
        attempt(guard, "shell", cmd="sudo ls").error.request_id,
        "--scope",
        "tool",
        stdin=token,
    )
    assert attempt(guard, "shell", cmd="sudo id").ok and "grt_" in cli("approvals", "--all").stdout
    assert json.loads(cli("approvers", "list", "--json").stdout) == [
        {"name": "bo", "can_strong": True}
    ]
    cli("approvers", "remove", "bo", *flags)
    assert attempt(guard, "shell", cmd="sudo who").ok == bool(flags)


def test_keys(cli, guard):
    key = cli("key", "create", "bot", "--allow", "get_*,save_*", "--writes", 1).stdout.strip()
    session = guard.new_session(key=key)
    assert [code_of(attempt(session, name)) for name in ("save_a", "save_b", "send_c")] == [
        "ok",
        "CAP_EXCEEDED",
        "TOOL_DENIED",
    ]
    assert len(key) == 44 and all(
        key.encode() not in path.read_bytes() for path in Path(".handrail").iterdir()
    )
    cli("key", "revoke", "bot")
    assert not attempt(session, "get_x").ok and "revoked" in cli("key", "list").stdout
    assert cli("key", "webhook").stdout == cli("key", "webhook").stdout
