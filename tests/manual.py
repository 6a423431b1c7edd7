"""Finds the samples in a manual, and tries each kind of them against the installed Handrail."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
from equipment import need
from provider import completion, streamed
from ruamel.yaml import YAML

from handrail import load_policy
from handrail.cli import main
from handrail.detect.models.files import fetched_names

ROOT = Path(__file__).parents[1]


def pages(root=ROOT):
    return [*sorted(root.glob("*.md")), *sorted((root / "docs").glob("*.md"))]


def samples(language, root=ROOT):
    """Each block of code, under the name of its page and its number there."""
    return {
        f"{page.stem}-{number}": block
        for page in pages(root)
        for number, block in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
        )
    }


def run_python(code, provider, monkeypatch):
    provider.reply = lambda body: (streamed if body.get("stream") else completion)("Hello.")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=100)
    assert ran.returncode == 0, ran.stderr


def load_yaml(text, cli):
    """A sample that opens with a file's name is that file, and any other is a policy."""
    if text.startswith("# examples.yaml"):
        Path("examples.yaml").write_text(text)
        Path("handrail.yaml").write_text(cli("starter", "recommended").stdout)
        assert cli("check-policy", "--examples", "examples.yaml").exit_code == 0
    elif text.startswith("# .github/"):
        action = YAML(typ="safe").load(ROOT / "action.yml")
        (job,) = YAML(typ="safe").load(text)["jobs"].values()
        assert "handrail" in job["steps"][-1]["uses"]
        assert job["steps"][-1].get("with", {}).keys() <= action["inputs"].keys()
    else:
        if re.search(r"\bnames: |kind: classifier", text):
            need(
                fetched_names(),
                "Needs the models that .ci/setup/models.sh fetches.",
            )
        variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), "postgresql://localhost/x")
        assert load_policy(text, variables).model_fields_set


def check_commands(script):
    for line in re.findall(r"(?:^|bin/)handrail ([^|>&;\n]*)", script.replace("\\\n", " "), re.M):
        command, words = main, shlex.split(line, comments=True)
        while isinstance(command, click.Group):
            command = command.get_command(None, words.pop(0))
        known = {
            name for option in command.params for name in (*option.opts, *option.secondary_opts)
        }
        own = words[: words.index("--")] if "--" in words else words
        assert {word.partition("=")[0] for word in own if word.startswith("--")} <= known
