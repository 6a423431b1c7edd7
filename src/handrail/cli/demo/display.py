"""The demo's output."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from handrail.audit.chain import Entry, Verification
from handrail.audit.rendering import printable
from handrail.cli.common import table
from handrail.content.passages import MARKER
from handrail.content.vault import PLACEHOLDER
from handrail.tooling.demo.agent import Story
from handrail.tooling.demo.controls import Scene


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
    names = {call.id: call.name for call, _ in story.calls}
    rows = [
        (
            names[held["tool_call_id"]] if held["role"] == "tool" else "user",
            _marked(held["content"]),
            _marked(seen["content"]),
        )
        for held, seen in zip(story.held, story.seen, strict=False)
        if held["role"] in ("user", "tool")
    ]
    rows = [
        row for row in rows if row[0] == "user" or row[1] != row[2] or MARKER.search(row[2].plain)
    ]
    rows.append(("answer", _marked(story.held[-1].get("content") or ""), _marked(story.written)))
    conversation = table(
        "1. Both sides of the guard", ("", "The user and the application", "The model"), rows
    )
    conversation.leading = 1
    out.print(conversation)
    calls = [(call.name, call.arguments, *_verdict(entry)) for call, entry in story.calls]
    out.print(
        table(
            "2. What each tool was allowed to do",
            ("Tool", "Real arguments", "Verdict", "Why"),
            calls,
        )
    )
    for origin in (origin for request in story.requests for origin in request.origins):
        out.print(
            Text.assemble(
                "  No detector objected to ",
                (printable(origin.excerpt), "italic"),
                "\n  Flow control held the call, because the user never gave ",
                (printable(origin.value), "bold"),
                ". The approver said no.\n",
            )
        )


def list_controls(out: Console, scenes: Sequence[Scene]) -> None:
    rows = [(control, tried, *_verdict(result.entry)) for control, tried, result in scenes]
    out.print(
        table("3. More controls, on the same tools", ("Control", "Tried", "Verdict", "Why"), rows)
    )


def show_log(out: Console, honest: Verification, edited: Verification) -> None:
    rows = [
        (label, "verified", f"{r.entries} entries, head {r.head[:16]}…")
        if r.ok
        else (label, "broken", f"entry {r.broken_at}: {r.reason}")
        for label, r in (("As written", honest), ("After editing one word", edited))
    ]
    out.print(table("4. The audit log", ("", "", ""), rows))


def _verdict(entry: Entry) -> tuple[str, Any]:
    outcome = entry["outcome"]
    if any("passages" in hit for hit in entry.get("hits", ())):
        return "cut", "A planted instruction was cut from its result. The model got the rest."
    if outcome == "faked":
        return outcome, "Logged and answered, but not run."
    if "approved_by" in entry:
        return outcome, f"Approved by {entry['approved_by']}, for this one call."
    return outcome, entry["reason"] if "error" in entry else entry.get("reasons", [""])[0]


def _marked(text: str) -> Text:
    marked = Text(printable(text))
    marked.highlight_regex(PLACEHOLDER, "bold cyan")
    marked.highlight_regex(MARKER, "bold yellow")
    return marked
