"""What the guarding of one model request and of its reply have in common."""

from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from handrail.bounded import BoundedCache
from handrail.content.passages import Lookalikes
from handrail.content.restoring import restore_answer
from handrail.content.scanning import RuleSet
from handrail.content.types import Context
from handrail.content.vault import Vault
from handrail.content.verdict import Report
from handrail.policy.content import Stage
from handrail.steps import Steps
from handrail.wire.history import History, ProposedCall
from handrail.wire.slots import Json, Slot


class ToolFacts(msgspec.Struct, frozen=True):
    """What the wire needs to know about tools."""

    restorer: Callable[[str, Json, Vault], Callable[[str], str]] = lambda tool, arguments, vault: (
        partial(restore_answer, vault=vault)
    )
    """Gives what puts values back in a call's strings, and raises if they cannot be."""
    is_gated: Callable[[str], bool] = lambda tool: False
    """Whether the call will meet Handrail's own tool gate later."""
    file_read_by: Callable[[str, Json], str | None] = lambda tool, arguments: None
    may_write: Callable[[str], bool] = lambda tool: False
    for_write: Callable[[str, Json, Lookalikes], Steps[Callable[[str], str] | None]] | None = None
    """Gives what puts cut passages back in a call's strings, and raises if they cannot be."""
    passages_with: Callable[[list[str]], Steps[dict[str, str]]] | None = None
    """Gives the text of each passage with one of these ids that could have been put back."""
    written: BoundedCache[str, dict[str, str]] | None = None
    """Strings that had a passage put back lately, each with those passages and their markers."""


class SignedTexts:
    """Signed reasoning that providers have sent lately, which may go back to them untouched."""

    def __init__(self) -> None:
        self._hashes = BoundedCache[int, bool](50_000)

    def add(self, text: str) -> None:
        """Note one that has arrived."""
        self._hashes.put(hash(text), True)

    def known(self, texts: Sequence[str]) -> Steps[list[bool]]:
        """For each text, whether it was seen to arrive."""
        yield from ()
        return [bool(self._hashes.get(hash(text))) for text in texts]


SIGNED_TEXTS = SignedTexts()


class Exchange(msgspec.Struct):
    """One model call. `reports` gathers every verdict in which a rule fired."""

    rules: RuleSet
    ctx: Context
    vault: Vault
    tools: ToolFacts = msgspec.field(default_factory=ToolFacts)
    signed: SignedTexts = msgspec.field(default_factory=SignedTexts)
    passes_media: bool = False
    sent: set[str] = set()
    """The request's texts, as they went out."""
    called: dict[str, str] = {}
    """The tools that the reply calls, by call id."""
    called_earlier: dict[str, str] = {}
    """Likewise for the turns that the provider holds."""
    call_slots: dict[str, list[Slot]] = {}
    """The arguments of the calls in `called`."""
    file_read_earlier: Callable[[str], str | None] = lambda call_id: None
    """The file that a call in `called_earlier` read."""
    lookalikes: set[tuple[str | None, str]] = set()
    """The `Lookalikes` in the request's results."""
    wants_json: bool = False
    history: History | None = None
    """Where to note who wrote what, if anybody wants to know."""
    on_call: Callable[[ProposedCall], Steps[None]] | None = None
    """Told of each tool call in the reply, before it is released."""
    on_each_call: Callable[[ProposedCall], None] | None = None
    """Likewise, but told again of a call that is the same as an earlier one."""
    reports: list[Report] = []

    def at(self, stage: Stage, tool: str | None = None) -> Context:
        return msgspec.structs.replace(self.ctx, stage=stage, tool=tool)

    def note(self, report: Report) -> None:
        if report.verdict.firings:
            self.reports.append(report)

    def enforce(self, report: Report) -> None:
        """Note the verdict, and raise if it is a refusal."""
        self.note(report)
        if error := report.verdict.error():
            raise error
