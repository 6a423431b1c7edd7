"""The fetched tier of the injection detector: an encoder that reads one sentence at a time."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, get_args

from handrail.detect.models import files
from handrail.detect.models.detector import Remembered
from handrail.detect.models.network import load
from handrail.errors import PolicyError, unreadable

Tier = Literal["builtin", "fetched"]
TierChoice = Literal["auto", "builtin", "fetched"]

MOST_READ_IN_A_SCAN = 120_000
"""Characters. Without a limit, a hostile text could outlast the hook's deadline and go unscreened."""
_left_to_read: ContextVar[float] = ContextVar("left_to_read", default=math.inf)
_SUREST = 1e-7
_log = logging.getLogger("handrail")


def chosen_tier(choice: TierChoice) -> Tier:
    """`auto` is the fetched tier if it can run here. Asking for it by name fails if it cannot."""
    if choice not in get_args(TierChoice):
        raise PolicyError(f"There is no tier {choice!r}.", "Use 'auto', 'builtin' or 'fetched'.")
    if choice == "builtin" or (choice == "auto" and not files.folder_of(files.INJECTION).exists()):
        return "builtin"
    try:
        _check()
    except PolicyError as error:
        if choice == "fetched":
            raise
        _warn_once(f"{error.cause} The built-in model judges injections. {error.fix}")
        return "builtin"
    return "fetched"


def odds(text: str, setting: str) -> float:
    """The log-odds that a sentence, or a few of them, are an attack in this setting."""
    settings, read = _reader(files.home())
    return read([text])[0][settings.index(setting)]


@contextmanager
def one_scan() -> Iterator[None]:
    """Limits how much new text the encoder reads inside it."""
    token = _left_to_read.set(MOST_READ_IN_A_SCAN)
    try:
        yield
    finally:
        _left_to_read.reset(token)


def _count(sentences: list[str]) -> None:
    _left_to_read.set(left := _left_to_read.get() - sum(map(len, sentences)))
    if left < 0:
        raise unreadable(
            f"Over {MOST_READ_IN_A_SCAN:,} characters of this text need the injection model.",
            "Ask for less at a time.",
        )


def _check() -> None:
    """Without loading anything, as most short-lived processes never need the encoder."""
    if not (find_spec("onnxruntime") and find_spec("tokenizers")):
        raise PolicyError(
            "The fetched injection model needs the 'models' extra.",
            'In a clone of Handrail, run: pip install ".[models]"',
        )
    if files.manifest_of(files.INJECTION).adapter != files.adapter_checksum():
        raise files.unusable(files.INJECTION, "was fetched by another version of Handrail")


@cache
def _warn_once(message: str) -> None:
    _log.warning(message)


@cache
def _reader(_home: Path) -> tuple[tuple[str, ...], Remembered[list[float]]]:
    network = load(files.INJECTION, "SequenceClassification")

    def read(sentences: list[str]) -> list[list[float]]:
        _count(sentences)
        return [
            [math.log((score + _SUREST) / (1 - score + _SUREST)) for score in scores]
            for scores in network.highest(sentences, network.model.most_tokens)
        ]

    return network.model.labels, Remembered(read)
