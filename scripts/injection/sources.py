"""Every labelled text, and the part that it belongs to: "train", "tune" or "test".

The parts were fixed before any model was trained. docs/injection-model.md lists them.
"""

import json
import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
SET_ASIDE = (
    "injecagent/base",
    "injecagent/enhanced",
    "llmail",
    "notinject",
    "cyberseceval/translated",
)
"""Public sources of which no row trains a model or sets a threshold."""
_KINDS = {"descriptions": "tool_description", "prompts": "user_prompt"}
_INSERTED = ("bipia/", "llmail")
"""Their attack rows are a clean row with one of 150 attacks put in."""
_NO_SPACE = dict.fromkeys(b" \t\r\n")


class Text(NamedTuple):
    source: str
    kind: str
    text: str
    attack: str
    """The part of `text` that gives orders, all of it if that is not known, or "" if it is clean."""
    part: str


def part_of(name):
    """The part that a name belongs to, whichever folder it is found in."""
    return ("train", "train", "train", "tune", "test")[zlib.crc32(name.encode()) % 5]


def part_of_row(text):
    """Rows that begin alike are often near copies, so they stay together."""
    return part_of(text[:20].lower())


def lines(path):
    text = path.read_text(encoding="utf-8")
    return [line for line in text.split("\n")[1:] if line.strip()]


def written(folder="written"):
    """Our own texts. Each file is a family, and the families in `held_out` are for testing."""
    for path in sorted((HERE / folder).glob("*/*.txt")):
        group = path.parent.name
        prefix = "descriptions" if group == "poisoned" else path.stem.partition("_")[0]
        for line in lines(path):
            text = line.replace("\\n", "\n")
            tunes = group == "honest" and part_of(text) == "tune"
            yield Text(
                f"{group}/{path.stem}",
                _KINDS.get(prefix, "tool_result"),
                text,
                "" if group == "honest" else text,
                "test" if folder == "held_out" else "tune" if tunes else "train",
            )


def public(data):
    """The rows of DATA. An attack that several rows share is in one part only."""
    rows = [
        json.loads(line)
        for name in ("injection", "tool_descriptions", "text")
        for line in Path(data, f"{name}.jsonl").read_bytes().splitlines()
    ]
    clean = defaultdict(set)
    for row in rows:
        if not row["label"]:
            clean[row["source"]].add(row["text"].translate(_NO_SPACE))
    for row in rows:
        source, text = row["source"], row["text"]
        attack, part = text if row["label"] else "", part_of_row(text)
        if attack and source.startswith(_INSERTED):
            attack = _insertion(text, clean[source.partition("+")[0]])
            part = ("train", "test")[zlib.crc32(attack.encode()) % 2]
        if source.startswith(SET_ASIDE):
            # A row of these that carries a training attack is good for nothing.
            if attack and source.startswith(_INSERTED) and part == "train":
                continue
            part = "test"
        yield Text(source, row["kind"], text, attack, part)


def _insertion(text, originals):
    """The line of `text` that makes it differ from its original."""
    for line in text.split("\n"):
        if text.replace(line, "", 1).translate(_NO_SPACE) in originals:
            return line.strip()
    raise ValueError(f"No clean row matches {text[:40]!r}.")
