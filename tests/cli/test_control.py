import json
from pathlib import Path

import pytest
from calling import attempt, code_of

from handrail import Guard


def test_kill_status_and_resume(cli, guard, tmp_path):
    assert json.loads(cli("status", "--json").stdout)["killed"] is None
    assert not (tmp_path / ".handrail").exists()
    attempt(guard.new_session("a/b", "r/1"), "save_x")
    cli("kill", "bad", "deploy")
    assert attempt(guard, "get_x").error.details["reason"] == "bad deploy"
    status = json.loads(cli("status", "--json", "--run", "r/1").stdout)
    assert (status["today"]["writes"], status["runs"][0]["agent"]) == (1, "a/b")
    assert "bad deploy" in cli("status", "--all").stdout
    cli("resume")
    assert attempt(guard, "get_x").ok


@pytest.mark.parametrize("place", ["", "state:\n\n  dir: own\n", "kill: {file: STOP}\n"])
@pytest.mark.parametrize(
    "trouble",
    [
        "audit: {key_env: UNSET_KEY}\n",
        "upstreams: [{name: a, url: 'https://a.example', auth: '${UNSET_TOKEN}'}]\n",
        "mod: enforce\n",
        "deny: [unclosed\n",
    ],
)
def test_kill_needs_only_the_place_of_its_file(cli, place, trouble):
    file = Path("conf/p.yaml")
    file.parent.mkdir()
    file.write_text(f"mode: enforce\n{place}")
    running = Guard(file)
    file.write_text(trouble + place)
    result = cli("kill", "--policy", file)
    assert result.exit_code == 0 and "not in the audit log" in result.stderr
    assert code_of(attempt(running, "get_x")) == "KILLED"


@pytest.mark.parametrize(
    "text", ["state: {dir: '${UNSET_DIR}'}\n", "state: {dir: own\n", '{"state": {"dir": "own"']
)
def test_kill_does_not_guess_the_place_of_its_file(cli, text):
    Path("handrail.yaml").write_text(text)
    result = cli("kill")
    assert (result.exit_code, result.stdout) == (2, "")
