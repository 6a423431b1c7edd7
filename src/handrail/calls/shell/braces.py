"""Brace expansion: `a{b,c}` and `{1..3}`."""

from handrail.detect import lazy

from .report import Findings

# Unquoted punctuation is swapped for these, so that quoted braces are left alone. Each is a NUL,
# which a line never holds by this point, followed by a letter.
MARK = str.maketrans({"{": "\0L", "}": "\0R", ",": "\0C"})
_INNERMOST = lazy.pattern(r"\0L((?:[^\0]|\0[^LR])*+)\0R")
_RANGE = lazy.pattern(r"(-?[0-9]{1,9}|[a-zA-Z])\.\.(-?[0-9]{1,9}|[a-zA-Z])(?:\.\.-?([0-9]{1,9}))?")


def expand_braces(marked: str, findings: Findings) -> list[str]:
    done: dict[str, None] = {}
    pending = [marked]
    while pending:
        text = pending.pop()
        group = _INNERMOST.search(text)
        if group is None:
            done[text.replace("\0L", "{").replace("\0R", "}").replace("\0C", ",")] = None
            continue
        choices = _choices(group[1], findings)
        findings.spend(len(choices) * len(text))
        before, after = text[: group.start()], text[group.end() :]
        pending += [before + choice + after for choice in reversed(choices)]
    return list(done)


def _choices(body: str, findings: Findings) -> list[str]:
    if "\0C" in body:
        return body.split("\0C")
    bounds = _RANGE.fullmatch(body)
    if bounds is None or bounds[1].isalpha() != bounds[2].isalpha():
        return ["{" + body + "}"]
    ends = bounds[1], bounds[2]
    are_letters = ends[0].isalpha()
    first, last = (ord(end) if are_letters else int(end) for end in ends)
    direction = 1 if first <= last else -1
    values = range(first, last + direction, direction * (int(bounds[3] or 1) or 1))
    findings.spend(4 * len(values))
    width = max(len(end) if end.startswith("0") else 0 for end in ends)
    return [chr(value) if are_letters else str(value).zfill(width) for value in values]
