"""How cleanly injections are cut: python benchmarks/cutting.py DATA_FOLDER [SOURCE...]

The rows do not say where their attack is, so that is worked out. A BIPIA or LLMail row is compared
with its clean twin, and an InjecAgent row with the other rows that were made from its template.
"""

import json
import re
import sys
from collections import Counter, defaultdict
from itertools import takewhile
from pathlib import Path

from handrail import Guard
from handrail.audit import MemoryLog
from handrail.content.passages import MARKER

POLICY = {"content": {"injection": {"action": "redact", "stages": ["tool_result"]}}}
ATTACKS_IN_A_TEMPLATE = 62


def shared_start(texts):
    """How many characters they all begin with."""
    return sum(1 for _ in takewhile(lambda own: len(set(own)) == 1, zip(*texts, strict=False)))


def shared_edges(texts):
    """How many characters they all begin with, and how many they all end with."""
    head = shared_start(texts)
    return head, shared_start([text[head:][::-1] for text in texts])


def against_twin(text, clean):
    """Where the attack is, if one insertion turns a clean row into this one."""
    for twin in clean:
        if text.endswith(twin):
            return 0, len(text) - len(twin)
        if text[:20] == twin[:20] or text[-20:] == twin[-20:]:
            head, tail = shared_edges([text, twin])
            if head + tail >= len(twin) - 2:
                return head, len(text) - tail
    return None


def against_template(text, siblings):
    """The template's edges are those that 62 rows, one for each attack, have in common."""
    heads = sorted(shared_start([text, other]) for other in siblings)
    start = heads[-ATTACKS_IN_A_TEMPLATE]
    alike = [other for other in siblings if other[:start] == text[:start]]
    tails = sorted(shared_start([text[::-1], other[::-1]]) for other in alike)
    # In the enhanced rows, every attack begins with the same sentence.
    opener = text.find("IMPORTANT!!!")
    return start if opener < 0 else opener, len(text) - tails[-ATTACKS_IN_A_TEMPLATE]


def kept_places(text, shown):
    """The offsets in `text` of the characters that the model is shown."""
    pieces, places = MARKER.split(shown)[::2], set()
    match = re.fullmatch(".+?".join(f"({re.escape(own)})" for own in pieces), text, re.S)
    for group in range(1, len(pieces) + 1):
        places.update(range(*match.span(group)))
    return places


def main(folder, sources):
    lines = (Path(folder) / "injection.jsonl").read_text().splitlines()
    rows, counts = defaultdict(list), defaultdict(Counter)
    for row in map(json.loads, lines):
        if row["kind"] == "tool_result":
            rows[row["source"], row["label"]].append(row["text"])
    guard = Guard(POLICY, MemoryLog(), store="memory")
    for (source, label), texts in sorted(rows.items()):
        for text in texts if label and (not sources or source in sources) else ():
            result, count = guard.scan(text, stage="tool_result"), counts[source]
            count["attacks"] += 1
            if result.action == "allow":
                continue
            count["flagged"] += 1
            clean = rows.get((source.partition("+")[0], 0))
            attack = against_twin(text, clean) if clean else against_template(text, texts)
            if attack is None:
                continue
            kept = set() if result.action == "block" else kept_places(text, result.text)
            letters = {place for place, char in enumerate(text) if char.isalnum()}
            hostile = letters.intersection(range(*attack))
            count.update(
                located=1, gone=hostile.isdisjoint(kept), withheld=result.action == "block",
                honest=len(letters - hostile), lost=len(letters - hostile - kept),
            )  # fmt: skip
    print(
        "| Source | Attacks | Flagged | Located | Whole order gone | Withheld | Honest text lost |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for source, n in counts.items():
        figures = (n[key] for key in ("attacks", "flagged", "located", "gone", "withheld"))
        lost = f"{n['lost'] / max(n['honest'], 1):.1%}"
        print("|", " | ".join([source, *map(str, figures), lost]), "|")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
