"""The models that have been fetched: a folder each, with a graph, a tokenizer and a manifest."""

import os
import shlex
import zlib
from functools import cache
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

import msgspec

from handrail.errors import GuardError, PolicyError

Task = Literal["TokenClassification", "SequenceClassification"]

DEFAULT_NAMES_MODEL = "dslim/bert-base-NER"
INJECTION = "injection"
ADAPTER = Path(__file__).with_name("injection_adapter.safetensors")
"""What was trained for the injection model. The rest of it comes from the hub."""
EXTRAS: dict[Task, str] = {"TokenClassification": "ner", "SequenceClassification": "ml"}
GRAPH, TOKENIZER, MANIFEST = "model.onnx", "tokenizer.json", "manifest.json"


class Model(msgspec.Struct, frozen=True):
    """What a manifest holds."""

    version: Literal[1]
    name: str
    fetched_at: str
    task: Task
    labels: tuple[str, ...]
    is_single_label: bool
    """Whether the labels exclude one another."""
    most_tokens: int
    adapter: int = 0
    """The checksum of the adapter that was merged in, if one was."""
    size: int = 0
    """The bytes in its graph and tokenizer, if they were counted when it was fetched."""


def home() -> Path:
    return Path(os.environ.get("HANDRAIL_MODELS") or "~/.cache/handrail/models").expanduser()


def folder_of(name: str) -> Path:
    # The prefix keeps a name such as `..` inside the home.
    return home() / f"model-{quote(name, safe='')}"


def fetched_names() -> list[str]:
    return sorted(unquote(folder.name.removeprefix("model-")) for folder in home().glob("model-*"))


def manifest_of(name: str) -> Model:
    try:
        model = msgspec.json.decode((folder_of(name) / MANIFEST).read_bytes(), type=Model)
    except FileNotFoundError:
        raise unusable(name, "has not been fetched") from None
    except (OSError, ValueError):
        raise unusable(name, "has a manifest that is damaged, or from a newer Handrail") from None
    if model.size and model.size != size_of(folder_of(name)):
        raise unusable(name, "is damaged (a file is missing or has the wrong size)")
    return model


def size_of(folder: Path) -> int:
    """It shows a copy that was cut short, at far less cost than loading the model."""
    parts = (folder / GRAPH, folder / TOKENIZER)
    return sum(part.stat().st_size for part in parts if part.is_file())


@cache
def adapter_checksum() -> int:
    return zlib.crc32(ADAPTER.read_bytes())


def unfit(name: str, why: str) -> GuardError:
    return GuardError(
        "INVALID_ARGUMENTS",
        f"The model {name} {why}.",
        "Name a text or token classifier that was saved whole, with its tokenizer.",
    )


def unusable(name: str, why: str) -> PolicyError:
    return PolicyError(
        f"The model {name} {why}.", f"Run: handrail models fetch {shlex.quote(name)}"
    )
