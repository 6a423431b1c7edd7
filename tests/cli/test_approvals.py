import json

from calling import attempt, code_of


def test_approving_editing_and_denying(cli, guard):
    first, second = (attempt(guard, "refund", amount=n).error.request_id for n in (900, 800))
    assert first in cli("approvals").stdout and "900" in cli("inspect", first).stdout
    assert cli("approve", first, "--set", "amount=90", "--by", "ana").exit_code == 0
    cli("deny", second, "--note", "No")
    assert attempt(guard, "refund", amount=900).entry["args"] == {"amount": 90}
    assert code_of(attempt(guard, "refund", amount=800)) == "APPROVAL_DENIED"
    assert [
        r["status"] for r in json.loads(cli("approvals", "--all", "--json").stdout)["requests"]
    ] == ["consumed", "denied"]
    assert [cli("approve", name).exit_code for name in (first, "apr_absent")] == [2, 2]
