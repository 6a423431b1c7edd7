import json
from pathlib import Path


def test_writing_and_trying_a_policy(cli, tmp_path):
    Path("p.yaml").write_text(cli("starter", "coding").stdout)
    assert json.loads(cli("check-policy", "p.yaml", "--json").stdout)["unmatched_calls"] == "allow"
    lines = "git status", "git push --force", "cat .env"
    assert [
        cli("explain", "p.yaml", "shell.execute", "--arg", f"cmd={line}").exit_code
        for line in lines
    ] == [0, 3, 1]
    assert (
        "Rule 2"
        in cli("explain", "--policy", "p.yaml", "filesystem.write", "--arg", "path=a").stdout
    )
    assert json.loads(cli("schema").stdout)["additionalProperties"] is False
    Path("p.yaml").write_text("mod: enforce\n")
    result = cli("check-policy", "p.yaml")
    assert (
        result.exit_code,
        "line 1: mod: unknown key. Did you mean 'mode'?" in result.stderr,
    ) == (1, True)
    assert not (tmp_path / ".handrail").exists()
