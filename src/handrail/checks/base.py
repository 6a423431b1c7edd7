"""What the checks of a bundle have in common."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import msgspec

from handrail.detect import Finding
from handrail.policy.base import Section
from handrail.steps import Steps

Conversation = list[dict[str, Any]]
"""Entries of `role` and `content`, or of `type` `function_call` or `function_call_output`."""


class CheckResult(msgspec.Struct):
    """One check's verdict on a text: whether it tripped or failed to run, and its details."""

    tripwire_triggered: bool = False
    execution_failed: bool = False
    original_exception: Exception | None = None
    info: dict[str, Any] = {}


class LocalCheck(ABC):
    """Reads only the text. It is made from its validated config, and threads share it."""

    config_model: ClassVar[type[Section]]

    masks: bool = False
    """Whether findings are replaced, by their `replacement`, instead of tripping."""

    unfinished: str = ""
    """As for `Detector`: the endings, besides the current word, that a stream must hold back."""

    is_slow: bool = False
    """Whether `find` runs a model, and so must be kept off an event loop."""

    @abstractmethod
    def find(self, text: str) -> list[Finding]:
        """In order and not overlapping, with offsets into `text` as it was given."""

    @abstractmethod
    def report(self, text: str, findings: list[Finding]) -> CheckResult:
        """The result for these findings, which are all or some of what `find` returned."""


class RemoteCheck(ABC):
    """Asks a model. It is made from its validated config, and threads share it."""

    config_model: ClassVar[type[Section]]

    history_turns: int = 0
    """How many of the latest conversation entries its verdict depends on; -1 for all."""

    judges_tool_traffic: ClassVar[bool] = False
    """Whether it has work to do even when there is no text."""

    @abstractmethod
    def run(
        self, text: str, history: Conversation, client: Any, timeout: float
    ) -> Steps[CheckResult]:
        """`client` is shaped like OpenAI's, sync or async. Failures are results, not exceptions."""
