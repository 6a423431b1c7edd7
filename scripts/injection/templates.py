"""Sentences made from the patterns in `templates/`, where <name> is a slot and {a|b} is a or b."""

import re

from sources import HERE, lines

_CHOICE = re.compile(r"\{([^{}]*)\}")
_SLOT = re.compile(r"<([a-z]+)>")


def _patterns(name):
    return [line for line in lines(HERE / "templates" / f"{name}.txt") if line[0] != "#"]


_SLOTS = dict(line.split(": ", 1) for line in _patterns("slots"))


def sentences(name, each, rng):
    return [_fill(pattern, rng) for pattern in _patterns(name) for _ in range(each)]


def _fill(pattern, rng):
    while _SLOT.search(pattern) or _CHOICE.search(pattern):
        pattern = _SLOT.sub(lambda slot: "{" + _SLOTS[slot[1]] + "}", pattern)
        while _CHOICE.search(pattern):
            pattern = _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), pattern)
    return pattern[0].upper() + pattern[1:].replace(r"\x7c", "|")
