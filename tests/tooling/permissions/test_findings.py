"""`handrail permission-diff` and its GitHub Action, on real git repositories."""

import json
import os
import subprocess
import sys
from pathlib import Path

import coding_agents
import pytest
from coding_agents import write
from ruamel.yaml import YAML

from handrail.tooling.permissions.policies import effective, policy_differences
from handrail.tooling.permissions.settings import server_differences, settings_differences

project = coding_agents.project

READ = "capability: filesystem.read"
OPEN = "defaults: {effect: allow}\n"
# Each is a tighter policy, then a looser one.
LOOSER = [
    ("mode: dry-run", "mode: enforce"),
    ("version: 1", "mode: observe"),
    ("caps: {per_run: {writes: 5}}", "caps: {per_run: {writes: 6}}"),
    ("caps: {per_day: {writes: 0}}", "caps: {}"),
    ("allow: [a]", "allow: [a, b]"),
    ("allow: [a]", "allow: []"),
    ("allow: ['*', '!b']", "allow: ['*']"),
    ("deny: [a, b]", "deny: a"),
    ("deny: ['a*']", "deny: ['a*', '!ab']"),
    ("classify: {write: [a]}", "classify: {read: [a]}"),
    ("classify: {unknown: block}", "classify: {}"),
    ("approval: {tools: [a]}\ndry_run: {tools: [a]}", "version: 1"),
    ("loop: {}", "loop: {window: 5, max_repeats: 4, max_cycle_len: 2, max_read_repeats: 11}"),
    ("loop: {}", "loop: {enabled: false}"),
    ("upstreams: []", "upstreams: [{name: a, url: '${URL}'}]"),
    ("agents: [{name: a, allow: [x], deny: [y], upstreams: []}]", "agents: [{name: a}]"),
    ("mode: dry-run\nagents: [{name: a}]", "mode: dry-run\nagents: [{name: a, mode: enforce}]"),
    (
        "caps: {per_run: {writes: 5}}\nagents: [{name: a}]",
        "caps: {per_run: {writes: 5}}\nagents: [{name: a, caps: {per_run: {writes: 9}}}]",
    ),
    ("defaults: {}", "defaults: {effect: ask}"),
    ("risk: {}", "risk: {ask: 60, accept_routine: true}\nlimits: {max_calls_per_minute: 500}"),
    ("capabilities: {a.b: {risk: 9, outbound: true}}", "capabilities: {a.b: {risk: 8}}"),
    ("rules: []", f"rules: [{{{READ}, effect: ask}}]"),
    (f"rules: [{{{READ}, effect: ask}}]", f"rules: [{{{READ}, effect: allow}}]"),
    (f"rules: [{{{READ}, effect: allow}}]", f"rules: [{{{READ}, effect: allow, max_risk: 70}}]"),
    (
        f"rules: [{{{READ}, effect: allow, paths: ['src/**']}}]",
        f"rules: [{{{READ}, effect: allow, paths: ['./**', /etc/a]}}]",
    ),
    (
        "rules: [{tools: pay, effect: allow, args: {usd: {max: 5}}}]",
        "rules: [{tools: pay, effect: allow, args: {usd: {max: 50}}}]",
    ),
    (OPEN + "rules: [{tools: [a, b], effect: deny}]", OPEN + "rules: [{tools: a, effect: deny}]"),
    (
        "rules: [{tools: a, effect: ask}, {tools: '*', effect: allow}]",
        "rules: [{tools: '*', effect: allow}, {tools: a, effect: ask}]",
    ),
    ("content: {pii: true}", "content: {}"),
    ("content: {pii: true}", "content: {pii: {types: [email]}}"),
    ("content: {secrets: block}", "content: {secrets: {action: log, stages: [tool_args]}}"),
    ("content: {injection: true}", "content: {injection: {threshold: 0.9}, ignore: {values: [a]}}"),
    (
        "content: {rules: [{id: a, action: block, detectors: [{kind: keywords, words: [a, b]}]}]}",
        "content: {rules: [{id: a, action: block, detectors: [{kind: keywords, words: [a]}]}]}",
    ),
    ("content: {}", "content: {rules: [{id: a, action: allow}]}"),
    ("flow: true", "flow: false"),
    ("flow: {action: deny}", "flow: {trust: ['*@a.example'], follow_links: true}"),
    ("tools: {}", "tools: {a: {trusted: true, authority: []}}"),
    ("input: {guardrails: [{name: Secret Keys}]}", "input: {guardrails: []}"),
    ("checks: {}", "checks: {on_check_error: ignore, stream: {mode: 'off'}}"),
    ("checks: {on_check_error: ignore}", "checks: {on_check_error: ignore, timeout_s: 0.01}"),
    ("loop: {}", "loop: {tools: {a: 1000}}"),
    ("loop: {tools: {a: 2, '*': 9}}", "loop: {tools: {'*': 9, a: 2}}"),
    ("tools: {a: {trusted: false}, '*': {trusted: true}}", "tools: {'*': {trusted: true}}"),
    ("agents: [{name: a}]", "agents: []"),
    (
        OPEN + "rules: [{tools: ['a*'], effect: deny}]",
        OPEN + "rules: [{tools: ['a*', '!ab'], effect: deny}]",
    ),
    (OPEN, OPEN + "rules: [{tools: pay, effect: allow, args: {to: {in: [eve]}}}]"),
    (
        "rules: [{capability: network.request, effect: allow}]",
        "rules: [{capability: network.request, effect: allow, domains: a.example},"
        " {capability: network.request, effect: allow}]",
    ),
    (
        f"rules: [{{{READ}, effect: allow, paths: './**', max_risk: 100}}]",
        f"rules: [{{{READ}, effect: allow, paths: [.env, './**'], max_risk: 100}}]",
    ),
    (
        "rules: [{tools: a, effect: allow}, {tools: '*', effect: allow, max_risk: 80}]",
        "rules: [{tools: '*', effect: allow, max_risk: 80}, {tools: a, effect: allow}]",
    ),
    (
        "input: {guardrails: [{name: Jailbreak, config: {model: m}}]}",
        "input: {guardrails: [{name: Jailbreak, config: {model: m, confidence_threshold: 0.99}}]}",
    ),
]


def severities(before, after):
    return {
        found.severity
        for found in policy_differences(effective(before, "a"), effective(after, "b"))
    }


@pytest.mark.parametrize(("tight", "loose"), LOOSER)
def test_a_looser_policy_widens_and_the_reverse_narrows(tight, loose):
    assert severities(tight, loose) - {"change"} == {"widen"}
    assert severities(loose, tight) - {"change"} == {"narrow"}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("deny: [a, b]", "# Why\ndeny: [b, a]\nloop: {window: 30}", set()),
        ("upstreams: [{name: a, command: x}]", "upstreams: [{name: a, command: y}]", {"change"}),
        ("agents: []", "agents: [{name: a}]", {"change", "narrow"}),
        ("agents: [{name: a}]", "agents: [{name: a}, {name: b}]", {"change"}),
        (
            "agents: [{name: a}]",
            "agents: [{name: a}, {name: b, mode: observe}]",
            {"change", "widen"},
        ),
        ("loop: {}", "tools: {a: {restore: true}}\nloop: {tools: {a: 3}}", set()),
    ],
)
def test_other_edits_are_changes_or_nothing(before, after, expected):
    assert severities(before, after) == expected


@pytest.mark.parametrize(
    ("tight", "loose"),
    [
        ({}, {"permissions": {"allow": ["Bash(rm:*)"], "additionalDirectories": [".."]}}),
        ({"permissions": {"deny": ["a"], "ask": ["b"], "defaultMode": "plan"}}, {}),
        ({}, {"permissions": {"defaultMode": "bypassPermissions"}}),
        ({}, {"enabledMcpjsonServers": ["a"], "mcpServers": {"a": {"command": "a"}}}),
        ({}, {"skipDangerousModePermissionPrompt": True, "disableAllHooks": True}),
        ({"hooks": {"PreToolUse": [{"hooks": [{"command": "handrail hook claude-code"}]}]}}, {}),
    ],
)
def test_agents_settings(tight, loose):
    assert {found.severity for found in settings_differences(tight, loose)} == {"widen"}
    assert {found.severity for found in settings_differences(loose, tight)} == {"narrow"}


def test_an_edited_server_is_a_change_unless_it_leaves_the_proxy():
    def severity(*entries):
        return {f.severity for f in server_differences(*({"servers": {"a": e}} for e in entries))}

    direct, routed = {"command": "a"}, {"command": "handrail", "args": ["proxy"]}
    assert severity(direct, {"command": "b", "env": {"A": "1"}}) == {"change"}
    assert "widen" in severity(routed, direct) and "narrow" in severity(direct, routed)


def test_an_edit_to_how_handrail_is_started_widens():
    def hook(command, **more):
        return {"hooks": {"PreToolUse": [{"hooks": [{"command": command}], **more}]}}

    def proxy(*words):
        return {"mcpServers": {"a": {"command": "handrail", "args": ["proxy", *words]}}}

    command = "handrail hook codex || exit 2"
    for before, after in [
        (hook(command), hook(command, matcher="Nothing")),
        (hook(command), hook(command.replace("exit 2", "true"))),
        (proxy(), proxy("--mode", "observe")),
    ]:
        assert [found.severity for found in settings_differences(before, after)] == ["widen"]


def git(*words):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *who, *words], check=True, capture_output=True)


def commit():
    git("add", "-A")
    git("commit", "-m", "Change")


@pytest.fixture
def branch(project):
    git("init", "-b", "main")
    write("handrail.yaml", "deny: [a]\ncaps: {per_run: {writes: 5}}")
    commit()
    git("checkout", "-b", "work")


def test_findings_are_ordered_and_hold_no_credentials(branch, cli):
    assert cli("permission-diff", "--fail-on-widen").stdout.strip() == "No permissions changed."
    write("handrail.yaml", "deny: [a, b]\ncaps: {per_run: {writes: 9}}\napproval: {wait_s: 1}")
    server = {"command": "x", "args": ["--token", "hunter2"], "env": {"PIN": "sesame"}}
    remote = {"url": "https://ada:swordfish@a.example/mcp"}
    write("sub/.mcp.json", "// Ours\n" + json.dumps({"mcpServers": {"x": server, "y": remote}}))
    write(".github/workflows/handrail.yml", "on: push")
    result = cli("permission-diff", "--json")
    found = json.loads(result.stdout)
    assert [item["severity"] for item in found] == ["widen"] * 3 + ["change", "narrow"]
    assert (found[0]["path"], found[0]["before"], found[0]["after"]) == (
        "caps.per_run.writes",
        5,
        9,
    )
    assert not any(value in result.stdout for value in ("hunter2", "sesame", "swordfish"))
    assert (result.exit_code, cli("permission-diff", "--fail-on-widen").exit_code) == (0, 1)
    assert len(json.loads(cli("permission-diff", "--json", "--paths", "sub").stdout)) == 2
    assert cli("permission-diff", "--head", "HEAD", "--fail-on-widen").exit_code == 0


def test_what_has_since_landed_on_the_base_is_left_out(branch, cli):
    git("checkout", "main")
    write("handrail.yaml", "deny: [a, b]\ncaps: {per_run: {writes: 5}}")
    commit()
    git("checkout", "work")
    assert cli("permission-diff", "--json").stdout.strip() == "[]"


def test_what_cannot_be_read_does_not_pass(branch, cli):
    for words in (["--base", "gone"], ["--head=--all"], ["--paths", "typo.yaml"]):
        assert cli("permission-diff", *words).exit_code == 2
    write("handrail.yaml", "deny: [")
    assert cli("permission-diff", "--fail-on-widen").exit_code == 1
    Path("handrail.yaml").unlink()
    assert cli("permission-diff", "--fail-on-widen").exit_code == 1


def test_rules_that_multiply_past_the_limit_are_left_to_a_person(branch, cli):
    names = [f"n{number}" for number in range(2000)]
    rule = {"capability": "filesystem.read", "effect": "deny", "tools": names, "paths": names}
    write("handrail.yaml", {"rules": [rule]})
    result = cli("permission-diff", "--fail-on-widen", "--json")
    assert result.exit_code == 1 and "10,000 cases" in result.stdout


def test_a_linked_policy_is_followed(branch, cli):
    git("mv", "handrail.yaml", "real.txt")
    Path("handrail.yaml").symlink_to("real.txt")
    commit()
    assert cli("permission-diff", "--json", "--head", "work").stdout.strip() == "[]"
    write("real.txt", "deny: [a]")
    assert cli("permission-diff", "--fail-on-widen").exit_code == 1


def test_markdown_keeps_a_pull_requests_text_as_text(branch, cli):
    from markdown_it import MarkdownIt

    write(".claude/settings.json", {"permissions": {"allow": ["a|`<img src=x>`\n# b \\| [c](d)"]}})
    page = MarkdownIt().enable("table").render(cli("permission-diff", "--markdown").stdout)
    assert page.count("<td>") == 6 and "[c](d)</code>" in page
    assert "<img" not in page and "<a " not in page


def test_the_actions_script_in_a_shallow_clone(branch, tmp_path, monkeypatch):
    write("handrail.yaml", "deny: [a]")
    commit()
    git("clone", "--depth=1", Path.cwd().as_uri(), str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")
    program = tmp_path / "handrail/bin/handrail"
    write(program, f'#!/bin/sh\nexec "{sys.executable}" -P -m handrail "$@"')
    program.chmod(0o755)
    action = YAML(typ="safe").load(Path(__file__).parents[3] / "action.yml")
    env = {"BASE": "main", "PATHS": "", "FAIL_ON_WIDEN": "true", "RUNNER_TEMP": str(tmp_path)}
    env |= {"GITHUB_STEP_SUMMARY": "summary", "GITHUB_OUTPUT": "output"}
    script = action["runs"]["steps"][-1]["run"]
    assert (
        subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=os.environ | env).returncode
        == 1
    )
    assert "caps.per_run.writes" in Path("summary").read_text()
    assert "widened=true" in Path("output").read_text()
