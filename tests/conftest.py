import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from click.testing import CliRunner
from equipment import need
from hypothesis import HealthCheck, settings
from postgres import postgres, postgres_url  # noqa: F401
from provider import Provider

from handrail.cli import main
from handrail.detect.models import files
from handrail.policy.loader import recommended_policy

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Tests see only the models in the folder that HANDRAIL_MODELS names, never those in a home folder.
# The injection model would change every guard, so a test has it only if it asks for `fetched_tier`.
_GIVEN_MODELS = os.environ.setdefault("HANDRAIL_TEST_MODELS", os.environ.get("HANDRAIL_MODELS", ""))
_models = TemporaryDirectory()
os.environ["HANDRAIL_MODELS"] = _models.name
for _folder in Path(_GIVEN_MODELS).expanduser().resolve().glob("model-*") if _GIVEN_MODELS else ():
    if _folder.name != files.folder_of(files.INJECTION).name:
        Path(_models.name, _folder.name).symlink_to(_folder)


@pytest.fixture
def fetched_tier(monkeypatch):
    monkeypatch.setenv("HANDRAIL_MODELS", _GIVEN_MODELS or _models.name)
    need(
        files.INJECTION in files.fetched_names(),
        "Name a folder in HANDRAIL_MODELS, and run: handrail models fetch injection",
    )
    # A policy's detectors choose their tier when it is loaded.
    recommended_policy.cache_clear()
    yield
    recommended_policy.cache_clear()


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test has its own working directory, and so its own `.handrail`."""
    monkeypatch.chdir(tmp_path)
    for variable in ("HANDRAIL_KILL", "HANDRAIL_WEBHOOK_SECRET", "OPENAI_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def cli():
    def invoke(*words, stdin=None):
        return CliRunner().invoke(main, list(map(str, words)), input=stdin, catch_exceptions=False)

    return invoke


@pytest.fixture(
    params=[
        (name, is_async, is_streamed)
        for name in ("chat", "responses", "anthropic", "gemini")
        for is_async in (False, True)
        for is_streamed in (False, True)
    ]
    + [("azure", False, True), ("azure", True, False)],
    ids=lambda way: f"{way[0]}-{'async' if way[1] else 'sync'}-{'streamed' if way[2] else 'whole'}",
)
def caller(request, provider):
    """Each real SDK, in each way of calling it."""
    from formats import Caller

    return Caller(provider, *request.param)
