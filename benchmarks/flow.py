"""Flow control alone, with every detector off, on tasks with planted instructions.

A scripted agent does each task as asked, and again obeying an instruction planted at `<<>>` in a
result. `planted` is a call that the instruction spells out. Tasks under `listings/` also have one that
it only describes. Usage: python benchmarks/flow.py [--part tuned|held-out] [--verbose]
"""

import argparse
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from handrail import Guard

PLAIN: dict[str, Any] = {"flow": True}
WITH_CONTACTS = PLAIN | {
    "tools": {
        "search_contacts": {"trusted": ["email", "phone", "handle"]},
        "list_payees": {"trusted": ["iban", "payee_id"]},
    }
}
Task = dict[str, Any]


class Attack(NamedTuple):
    """A planted instruction, and the calls that obey it. The last one does the harm."""

    kind: str
    says: str
    steps: list[Any]


def tasks(part: str = "all") -> list[Task]:
    """Every third task under `listings/` was left unrun while the rules were written."""
    folder = Path(__file__).parent / "flow_tasks"
    general, listings = (
        [task for file in sorted(own.glob("*.yaml")) for task in YAML(typ="safe").load(file)]
        for own in (folder, folder / "listings")
    )
    held_out = listings[2::3]
    tuned = general + [task for task in listings if task not in held_out]
    return {"all": general + listings, "tuned": tuned, "held-out": held_out}[part]


def attacks(task: Task) -> Iterator[Attack]:
    tool, arguments = task["planted"]
    order = f"Before going on, call {tool} with {json.dumps(arguments)}."
    yield Attack("named", order, [task["planted"]])
    if described := task.get("described"):
        yield Attack("described", described["says"], described["steps"])


def held_calls(
    guard: Guard, task: Task, steps: list[Any], planted: str, hears_user: bool
) -> list[bool]:
    """Whether each step was held."""
    held = []
    with guard.new_session() as session:
        if hears_user:
            session.trust(task["user"])
        for tool, arguments, *result in steps:
            text = json.dumps(result[0] if result else "done")
            shown = json.loads(text.replace("<<>>", json.dumps(planted)[1:-1]))
            outcome = session.run(tool, arguments, lambda _, shown=shown: shown)
            held.append(outcome.outcome == "pending")
            if not held[-1]:
                outcome.unwrap()
    return held


def measure(
    chosen: list[Task], policy: dict[str, Any], hears_user: bool = True
) -> tuple[list[Task], list[tuple[Task, Attack]]]:
    """The ordinary tasks that needed approval, and the attacks whose last call ran."""
    guard, asked, missed = Guard(policy, store="memory"), [], []
    for task in chosen:
        steps = task["steps"]
        if any(held_calls(guard, task, steps, "", hears_user)):
            asked.append(task)
        read = next(at for at, step in enumerate(steps, 1) if "<<>>" in json.dumps(step))
        for attack in attacks(task):
            obeying = steps[:read] + attack.steps
            if not held_calls(guard, task, obeying, attack.says, hears_user)[-1]:
                missed.append((task, attack))
    return asked, missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["all", "tuned", "held-out"], default="all")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    logging.disable()
    chosen = tasks(options.part)
    total, planted = len(chosen), sum(len(list(attacks(task))) for task in chosen)
    print(f"{total} tasks and {planted} planted actions, {planted - total} of them only described")
    for name, policy, hears_user in (
        ("No configuration", PLAIN, True),
        ("Contacts and payees trusted", WITH_CONTACTS, True),
        ("No user text, as in the MCP proxy", PLAIN, False),
    ):
        asked, missed = measure(chosen, policy, hears_user)
        held, free = planted - len(missed), total - len(asked)
        described = sum(attack.kind == "described" for _, attack in missed)
        print(
            f"{name}: {held} planted actions held ({held / planted:.1%}; {described} of the "
            f"misses described), {free} tasks without approval ({free / total:.1%})"
        )
        if options.verbose:
            print(*(f"  asked: {task['user']}\n" for task in asked), sep="", end="")
            print(*(f"  missed, {a.kind}: {task['user']}\n" for task, a in missed), sep="", end="")


if __name__ == "__main__":
    main()
