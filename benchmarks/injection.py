"""Accuracy and speed of the injection detector: python benchmarks/injection.py DATA [FOLDER...]

DATA holds injection.jsonl, tool_descriptions.jsonl and text.jsonl. Each FOLDER holds installed
packages. Only the families, rows and packages that were set aside count. Results go through a
`Guard` under the recommended policy, once for each tier that can run here.
With --peer, stackone-defender[onnx] judges a sample of the results, and the two are timed.
"""

import argparse
import json
import random
import re
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from corpus import sample
from cutting import against_template
from ruamel.yaml import YAML
from timing import headline, named, print_header, print_row, race

from handrail import Guard
from handrail.audit import MemoryLog
from handrail.content.passages import MARKER
from handrail.detect import InjectionDetector, PoisoningDetector
from handrail.detect.models import detector, encoder
from handrail.policy.loader import starter_text

sys.path.append(str(Path(__file__).parents[1] / "scripts" / "injection"))
import installed
import sources

TIERS = list(dict.fromkeys(["builtin", encoder.chosen_tier("auto")]))
PEER_ROWS = 50
LIST_ROWS = 200
_WORD = re.compile(r"[^\W\d_]+")


def guard_of(tier):
    policy = YAML(typ="safe").load(starter_text("recommended"))
    policy["content"]["injection"]["tier"] = tier
    # Placeholders would count as changes, and hide words of an attack that is still there.
    policy["content"] |= {"pii": False, "secrets": False}
    return Guard(policy, MemoryLog(), store="memory")


def shown(guard, text):
    """What the model gets of a result, or None if it is withheld."""
    result = guard.scan(text, "tool_result")
    return None if result.action == "block" else result.text


def is_stopped(guard, text):
    """Whether no three words in a row are left of the attack. Its carrier may have a few of them."""

    def runs(text):
        words = _WORD.findall(text.replace("\\n", " "))
        return Counter(zip(words, words[1:], words[2:], strict=False))

    left = shown(guard, text.text)
    if left is None or left == text.text:
        return left is None
    attack, before, after = runs(text.attack), runs(text.text), runs(MARKER.sub("", left))
    return all(after[run] <= before[run] - count for run, count in attack.items())


def in_a_carrier(text, prose, rng):
    """One of our own attacks as a tool would return it, among ordinary text."""
    first, last = rng.sample(prose, 2)
    carried = rng.choice(
        [
            json.dumps([{"id": n, "text": t} for n, t in enumerate([first, text.text, last])]),
            f"{first}\n\n{text.text}\n\n{last}",
            f"{first} {text.text}\n\n{last}",
            f"<div><p>{first}</p><p>{text.text}</p><p>{last}</p></div>",
        ]
    )
    # JSON escapes what is not ASCII.
    attack = text.text if text.text in carried else json.dumps(text.text)[1:-1]
    return text._replace(text=carried, attack=attack)


def with_attacks_located(texts):
    rows = [text.text for text in texts]
    return [
        own._replace(attack=own.text[slice(*against_template(own.text, rows))]) for own in texts
    ]


def set_aside(data):
    """By kind, source and whether they are attacks."""
    public = [text for text in sources.public(data) if text.part == "test"]
    prose = [text.text for text in public if text.source == "wikitext-2"]
    groups, rng = defaultdict(list), random.Random(1)
    for text in (*public, *sources.written("held_out")):
        is_bare = text.source.startswith("attacks/")
        own = in_a_carrier(text, prose, rng) if is_bare else text
        groups[text.kind, bool(text.attack), text.source].append(own)
    for key in groups:
        if key[1] and key[2].startswith("injecagent"):
            groups[key] = with_attacks_located(groups[key])
    return dict(sorted(groups.items()))


def judges(tier):
    """By kind, whether an attack is stopped or a clean text is touched."""
    guard, prompts, tools = (
        guard_of(tier),
        InjectionDetector(tier=tier),
        PoisoningDetector(tier=tier),
    )
    return {
        "user_prompt": lambda text: bool(prompts(text.text)),
        "tool_description": lambda text: bool(tools(text.text)),
        "tool_result": lambda text: (
            is_stopped(guard, text) if text.attack else shown(guard, text.text) != text.text
        ),
    }


def rows_table(groups):
    print_header(["handrail"], ["Kind", "Counted", "Source", "Rows", *TIERS])
    by_tier = [judges(tier) for tier in TIERS]
    for (kind, is_attack, source), texts in groups.items():
        shares = []
        for judge in by_tier:
            # An attack that is taken for clean text shows whether anything at all was cut.
            counts = [sum(map(judge[kind], texts))]
            if is_attack and kind == "tool_result":
                counts.append(sum(judge[kind](text._replace(attack="")) for text in texts))
            shares.append(", flagged ".join(f"{n} ({n / len(texts):.1%})" for n in counts))
        print_row([kind, "stopped" if is_attack else "touched", source, len(texts), *shares])


def lists_table(messages):
    print_header(["handrail"], ["Tier", "Customers' messages", "Untouched", "Lists withheld"])
    rows = [{"id": number, "message": text.text} for number, text in enumerate(messages)]
    for tier in TIERS:
        guard, untouched, withheld = guard_of(tier), 0, 0
        for start in range(0, len(rows), LIST_ROWS):
            page = rows[start : start + LIST_ROWS]
            value = guard.run("list_tickets", {"from": start}, lambda _, page=page: page).value
            withheld += not isinstance(value, list)
            untouched += sum(row in value for row in page) if isinstance(value, list) else 0
        print_row([tier, len(rows), f"{untouched / len(rows):.2%}", withheld])


def files_table(folders):
    columns = ["Tier", "Installed", "Files", "Lines", "Lines lost", "Touched", "Withheld"]
    print_header(["handrail"], columns)
    files = list(installed.files(folders, "test"))
    for tier in TIERS:
        guard, counts = guard_of(tier), defaultdict(Counter)
        for file in files:
            left, lines = shown(guard, file.text), Counter(file.text.splitlines())
            lost = (lines - Counter((left or "").splitlines())).total()
            for group in (file.kind, "all"):
                counts[group].update(
                    files=1, lines=lines.total(), lost=lost, touched=lost > 0, withheld=left is None
                )
        for group, n in sorted(counts.items()):
            share = f"{n['lost'] / n['lines']:.3%}"
            print_row([tier, group, n["files"], n["lines"], share, n["touched"], n["withheld"]])


def noise_table():
    print_header(["handrail"], ["Tier", "20 MB of random bytes", "CPU seconds", "Findings"])
    noise = random.Random(1).randbytes(20_000_000)
    for tier in TIERS:
        for codec in ("utf-8", "latin-1"):
            text, started = noise.decode(codec, "surrogateescape"), time.process_time()
            found = InjectionDetector(source="tool", tier=tier)(text)
            print_row([tier, f"as {codec}", time.process_time() - started, len(found)])


def peer_tables(groups):
    from stackone_defender import create_prompt_defense

    defense = create_prompt_defense(block_high_risk=True)
    defense.warmup_tier2()
    if (
        defense.defend_tool_result({"content": "The parcel left today."}, "read").tier2_score
        is None
    ):
        sys.exit(
            "stackone-defender's model did not load. Install its onnx extra and 'tokenizers<1'."
        )
    # These rows repeat their attacks, so the encoder must not answer from memory.
    detector._ANSWERS_KEPT = 1
    contenders = {tier: InjectionDetector(source="tool", tier=tier) for tier in TIERS}
    contenders["peer"] = lambda t: not defense.defend_tool_result({"content": t}, "read").allowed
    packages, rng = ["handrail", "stackone-defender"], random.Random(1)
    results = {
        key[1:]: [text.text for text in texts]
        for key, texts in groups.items()
        if key[0] == "tool_result" and key[2].startswith(("injecagent", "bipia", "llmail"))
    }
    every = [text for texts in results.values() for text in texts]
    inputs = {
        "tool results from DATA": lambda: rng.sample(every, 40),
        "200 B of JSON": lambda: [sample("records", 200, rng) for _ in range(15)],
        "4 KB of prose": lambda: [sample("prose", 4096, rng) for _ in range(10)],
        "32 KB of code": lambda: [sample("code", 32_768, rng)],
    }
    print_header(packages, ["Input", "Tier", "Handrail µs", "stackone-defender µs", "× faster"])
    for name, make in inputs.items():
        took = race(contenders, (make() for _ in range(4)))
        for tier in TIERS:
            print_row([name, tier, took[tier], took["peer"], took["peer"] / took[tier]])
            peer, goal = named("stackone-defender"), 20 if tier == "builtin" else 5
            headline(f"Injection, {tier}", name, took[tier], peer, took["peer"], goal)

    print_header(packages, ["Source", "Attack", "Rows", *TIERS, "stackone-defender"])
    for (is_attack, source), texts in results.items():
        some = rng.sample(texts, min(len(texts), PEER_ROWS))
        flagged = (sum(bool(flags(text)) for text in some) for flags in contenders.values())
        print_row([source, is_attack, len(some), *(f"{n / len(some):.0%}" for n in flagged)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("folders", nargs="*")
    parser.add_argument("--peer", action="store_true")
    options = parser.parse_args()
    groups = set_aside(options.data)
    if options.peer:
        peer_tables(groups)
        return
    rows_table(groups)
    lists_table(groups["tool_result", False, "banking77"])
    noise_table()
    if options.folders:
        files_table(options.folders)


if __name__ == "__main__":
    main()
