"""Benchmark text. Prose and code come with Python itself; the records are made up from a seed."""

import json
import random
import sysconfig
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

_NAMES = "ana bruno chen dara elif femi gita hugo ines jon kofi lena mateo nora omar priya".split()
_CITIES = "Lisbon Austin Osaka Nairobi Leeds Recife Pune Tallinn".split()


@cache
def prose():
    """Python's language reference, with its curly quotes."""
    return "\n".join(dict.fromkeys(topics.values()))


@cache
def code():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(file.read_text(encoding="utf-8") for file in files)


def _card(rng):
    digits = [4, *(rng.randrange(10) for _ in range(14))]
    total = sum(sum(divmod(d * 2, 10)) if i % 2 == 0 else d for i, d in enumerate(digits))
    text = "".join(map(str, digits)) + str(-total % 10)
    return " ".join(text[i : i + 4] for i in range(0, 16, 4))


def _record(rng):
    first, last = rng.sample(_NAMES, 2)
    return {
        "id": rng.randrange(10**6),
        "name": f"{first.title()} {last.title()}",
        "email": f"{first}.{last}{rng.randrange(1000)}@example.com",
        "phone": f"{rng.randrange(201, 990)}-555-{rng.randrange(10**4):04}",
        "ssn": f"{rng.randrange(1, 660):03}-{rng.randrange(1, 100):02}-{rng.randrange(1, 10**4):04}",
        "card": _card(rng),
        "city": rng.choice(_CITIES),
        "status": rng.choice(["active", "suspended", "closed"]),
        "signed_up": f"20{rng.randrange(10, 27)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}",
    }


def sample(kind, size, rng: random.Random):
    """A new text of `size` characters."""
    if kind == "records":
        return json.dumps([_record(rng) for _ in range(size // 200 + 1)])[:size]
    text = {"prose": prose, "code": code}[kind]()
    start = rng.randrange(len(text) - size)
    return text[start : start + size]
