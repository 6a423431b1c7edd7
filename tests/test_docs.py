"""Every sample in the manual runs or loads, every link leads somewhere, and the reference is current."""

import json
import re
import runpy

import manual
import pytest
from manual import ROOT

from handrail.cli import main


def samples(language):
    return [pytest.param(block, id=name) for name, block in manual.samples(language).items()]


@pytest.mark.parametrize("code", samples("python"))
def test_python_runs(code, provider, monkeypatch):
    manual.run_python(code, provider, monkeypatch)


@pytest.mark.parametrize("text", samples("yaml"))
def test_yaml_loads(text, cli):
    manual.load_yaml(text, cli)


@pytest.mark.parametrize("text", samples("json"))
def test_json_parses(text):
    assert json.loads(text)


@pytest.mark.parametrize("script", samples("sh"))
def test_commands_and_their_options_exist(script):
    manual.check_commands(script)


@pytest.mark.parametrize("page", manual.pages(), ids=lambda page: page.stem)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page_and_the_commands_page_every_command():
    readme, commands = (ROOT / "README.md").read_text(), (ROOT / "docs" / "commands.md").read_text()
    assert [
        page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme
    ] == []
    assert [name for name in main.list_commands(None) if f"`{name}" not in commands] == []


def test_the_policy_reference_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "policy_reference.py"))["page"]()
    assert page == (ROOT / "docs" / "policy-reference.md").read_text()
