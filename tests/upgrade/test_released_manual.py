"""Every program in the released manual still runs.

A sample or an example that today's manual has unchanged is left to that manual's own tests.
"""

import json
from importlib import import_module
from pathlib import Path

import manual

# It keeps the stderr that it is imported under, which must not be that of `capsys`.
import mcp.client.stdio  # noqa: F401
import pytest
from integrations.framework import test_examples as examples

from handrail.extras import MissingExtra

RELEASED = json.loads((Path(__file__).with_name("release_1") / "manual.json").read_text())


def changed_samples(language):
    current = manual.samples(language).values()
    released = RELEASED[language].items()
    return [pytest.param(block, id=name) for name, block in released if block not in current]


def changed_examples():
    current = {file.name: file.read_text() for file in examples.EXAMPLES.glob("*.py")}
    return [name for name, code in RELEASED["examples"].items() if current.get(name) != code]


@pytest.mark.parametrize("code", changed_samples("python"))
def test_python_runs(code, provider, monkeypatch):
    manual.run_python(code, provider, monkeypatch)


@pytest.mark.parametrize("text", changed_samples("yaml"))
def test_yaml_loads(text, cli):
    manual.load_yaml(text, cli)


@pytest.mark.parametrize("script", changed_samples("sh"))
def test_commands_and_their_options_exist(script):
    manual.check_commands(script)


@pytest.mark.parametrize("file", changed_examples())
def test_an_example_runs(file, tmp_path, provider, monkeypatch, capsys):
    """It must pass the test that today's example of that name passes."""
    code = RELEASED["examples"][file]
    (tmp_path / "released").mkdir()
    (tmp_path / "released" / file).write_text(code)
    monkeypatch.setattr(examples, "EXAMPLES", tmp_path / "released")
    if file == "mcp_server.py":
        examples.test_the_example_mcp_server_runs_over_stdio()
    elif file == "claude_agent.py":
        examples.test_the_claude_example_and_an_own_tool_run_under_the_real_cli(tmp_path)
    elif file == "fastapi_chat.py":
        manual.run_python(code, provider, monkeypatch)
    elif file in map(examples.AGENTS.get, examples.NAMES):
        examples.test_an_example_agent_runs(file, provider, monkeypatch, capsys)
    else:
        pytest.skip("Its framework is not installed.")


@pytest.mark.parametrize("path", RELEASED["names"])
def test_documented_names_import(path):
    try:
        module = import_module(path)
    except MissingExtra as missing:
        pytest.skip(str(missing))
    assert [name for name in RELEASED["names"][path] if not hasattr(module, name)] == []
