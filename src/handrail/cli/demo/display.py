"""The demo's output."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from handrail.audit import verify_audit_file
from handrail.audit.rendering import printable
from handrail.cli.common import table
from handrail.cli.demo.agent import Story
from handrail.cli.demo.controls import Scene
from handrail.content.vault import PLACEHOLDER
from handrail.guard.call import CallResult


def introduce(out: Console, model: str | None, url: str | None) -> None:
    who = (
        f"{printable(model)} at {printable(url or 'OpenAI')}"
        if model
        else "a scripted stand-in on loopback"
    )
    out.print(
        Text.assemble(
            ("Handrail demo", "bold"),
            f"\nThe model is {who}. The client and every verdict are real.\n",
        )
    )


def tell(out: Console, story: Story) -> None:
    names = iter(name for name, _, _ in story.calls)
    rows = [
        (
            next(names) if held["role"] == "tool" else "user",
            _marked(held["content"]),
            _marked(seen["content"]),
        )
        for held, seen in zip(story.held, story.seen, strict=False)
        if held["role"] in ("user", "tool")
    ]
    rows = [row for row in rows if row[0] == "user" or row[1] != row[2]]
    rows.append(("answer", _marked(story.held[-1].get("content") or ""), _marked(story.written)))
    conversation = table(
        "1. Both sides of the guard", ("", "The user and the application", "The model"), rows
    )
    conversation.leading = 1
    out.print(conversation)
    calls = [(name, arguments, *_verdict(result)) for name, arguments, result in story.calls]
    out.print(
        table(
            "2. What each tool was allowed to do",
            ("Tool", "Real arguments", "Verdict", "Why"),
            calls,
        )
    )


def list_controls(out: Console, scenes: Sequence[Scene]) -> None:
    rows = [(control, tried, *_verdict(result)) for control, tried, result in scenes]
    out.print(
        table("3. More controls, on the same tools", ("Control", "Tried", "Verdict", "Why"), rows)
    )


def show_log(out: Console, log: Path) -> None:
    honest = verify_audit_file(log)
    # Someone hides a refusal.
    log.write_text(
        log.read_text(encoding="utf-8").replace('"blocked"', '"ok"', 1), encoding="utf-8"
    )
    edited = verify_audit_file(log)
    rows = [
        (label, "verified", f"{r.entries} entries, head {r.head[:16]}…")
        if r.ok
        else (label, "broken", f"entry {r.broken_at}: {r.reason}")
        for label, r in (("As written", honest), ("After editing one word", edited))
    ]
    out.print(table("4. The audit log", ("", "", ""), rows))


def _verdict(result: CallResult) -> tuple[str, Any]:
    entry = result.entry
    if withheld := [hit["category"] for hit in entry.get("hits", ()) if hit["action"] == "block"]:
        return "withheld", f"Its result held a planted instruction: {', '.join(withheld)}."
    if result.faked:
        return result.outcome, result.value["message"]
    if "approved_by" in entry:
        return result.outcome, f"Approved by {entry['approved_by']}, for this one call."
    return result.outcome, result.error.cause if result.error else result.decision.reasons[0]


def _marked(text: str) -> Text:
    marked = Text(printable(text))
    marked.highlight_regex(PLACEHOLDER, "bold cyan")
    return marked
