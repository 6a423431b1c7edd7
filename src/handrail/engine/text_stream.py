"""`guard.stream`: a text that is scanned as it arrives."""

from handrail.content.stream import StreamGate
from handrail.content.types import Context, Hit
from handrail.content.vault import Vault
from handrail.content.verdict import Report, hits_of
from handrail.engine.local_run import LocalRun
from handrail.engine.screening import Screener, as_text
from handrail.errors import GuardError
from handrail.policy.content import Source
from handrail.steps import Steps, arun, run


class TextStream:
    """Feed it chunks; it returns what may be shown. A refusal raises `GuardrailTripwireError`."""

    def __init__(
        self,
        screener: Screener,
        local: LocalRun,
        ctx: Context,
        source: Source | None,
        vault: Vault | None,
    ) -> None:
        self._screener, self._run, self._ctx, self._source = screener, local, ctx, source
        self._uses_own_vault = local.is_session and (vault is None or vault.owner == local.key)
        self.vault = vault or Vault()
        """The placeholders in what has come out."""
        self._gate: StreamGate | None = None
        self._is_over = False

    @property
    def hits(self) -> list[Hit]:
        """What the rules have found so far."""
        return hits_of(self._gate.verdict.firings) if self._gate else []

    def feed(self, chunk: str) -> str:
        """The text that may be shown, now that this chunk is in."""
        return run(self._step(chunk))

    def close(self) -> str:
        """The rest of the text. Call it once the last chunk is in."""
        return run(self._step(None))

    async def afeed(self, chunk: str) -> str:
        """The async form of `feed`."""
        return await arun(self._step(chunk))

    async def aclose(self) -> str:
        """The async form of `close`."""
        return await arun(self._step(None))

    def _step(self, chunk: str | None) -> Steps[str]:
        gate = self._gate or (yield from self._open())
        try:
            released = yield from (gate.close() if chunk is None else gate.feed(as_text(chunk)))
            if self._uses_own_vault and "[" in released:
                renames = yield from self._screener.vaults.save(self._run, self.vault)
                released = renames.apply(released)
        except GuardError:
            yield from self._end(gate)
            raise
        if chunk is None:
            yield from self._end(gate)
        return released

    def _open(self) -> Steps[StreamGate]:
        if self._uses_own_vault:
            self.vault = yield from self._screener.vaults.load(self._run)
        plan = yield from self._screener.rules.plan(self._ctx)
        self._gate = StreamGate(plan, self._ctx, self.vault, self._source)
        return self._gate

    def _end(self, gate: StreamGate) -> Steps[None]:
        if not self._is_over:
            self._is_over = True
            report = Report(self._ctx, gate.verdict, gate.redactions, gate.seconds * 1000)
            yield from self._screener.conclude(self._run, report)
