"""Scans and streams, tied to a session's vault, the observer and the log."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from handrail.audit.entries import hit_records
from handrail.content.events import Reporter
from handrail.content.scanning import Engine, ScanResult
from handrail.content.stream import StreamGate
from handrail.content.types import Context, Hit, Segment
from handrail.content.vault import Vault, VaultStore
from handrail.content.verdict import Report, hits_of
from handrail.detect.tool_text import tool_fields, tool_text
from handrail.engine.runtime import Runtime, in_store
from handrail.engine.scope import Scope
from handrail.errors import GuardError
from handrail.policy.content import Source
from handrail.steps import Steps, arun, run, settle
from handrail.store import StoredVaults
from handrail.store.vault_copies import Renames, VaultCopy


class Screening(NamedTuple):
    allowed: bool
    reason: str | None
    hits: list[Hit]


class Texts:
    """The content side of a guard."""

    def __init__(
        self, runtime: Runtime, engine: Engine, vaults: VaultStore, reporter: Reporter | None
    ) -> None:
        self.runtime, self.engine, self.reporter = runtime, engine, reporter
        self._vaults = vaults
        self._stored = vaults if isinstance(vaults, StoredVaults) else None

    def load_vault(self, scope: Scope, held_history: str | None = None) -> Steps[Vault]:
        """Outside a session every use gets a vault of its own, unless it continues `held_history`."""
        # The session keeps its own reference, so eviction from the store loses nothing in use.
        loaded = scope.vault and (yield from self._load(scope.key))
        vault = loaded or scope.vault
        held_key = held_history and _held_key(scope, held_history)
        if held_key:
            # Here, so that a guard which wraps no client does not load the formats.
            from handrail.wire.held_vault import vault_to_continue

            vault = vault_to_continue(vault, (yield from self._load(held_key)))
        if self._stored and vault:
            own = vault if vault is loaded and isinstance(vault, VaultCopy) else VaultCopy.of(vault)
            vault, own.continues = own, held_key
        if scope.vault and vault:
            scope.vault = vault
        return vault or Vault()

    def _load(self, key: str) -> Steps[Vault | None]:
        return in_store(self._stored.load, key) if self._stored else settle(self._vaults.load(key))

    def share_vault(self, scope: Scope, vault: Vault) -> Steps[Renames]:
        """Save it before its text goes anywhere. The result must be applied to that text."""
        if scope.is_default or vault.is_empty:
            return Renames()
        if self._stored:
            return (yield from in_store(self._stored.merge, scope.key, vault))
        yield from settle(self._vaults.save(scope.key, vault))
        return Renames()

    def save_vault(
        self, scope: Scope, vault: Vault, history_ids: Sequence[str] = ()
    ) -> Steps[None]:
        """For text that is past changing. Raises if one of its placeholders now means another value."""
        keys = [_held_key(scope, history_id) for history_id in history_ids]
        if not scope.is_default and not vault.is_empty:
            keys.insert(0, scope.key)
        for key in keys:
            if self._stored is None:
                yield from settle(self._vaults.save(key, vault))
            elif key == scope.key:
                yield from in_store(self._stored.save, key, vault)
            elif key == getattr(vault, "continues", None):
                yield from in_store(self._stored.save, key, VaultCopy.of(vault))
            else:
                yield from in_store(self._stored.replace, key, vault)

    def scan(
        self, scope: Scope, ctx: Context, segment: Segment, vault: Vault | None
    ) -> Steps[ScanResult]:
        if type(segment.text) is not str:
            segment.text = _text(segment.text)
        uses_own = vault is None and not scope.is_default
        if vault is None:
            vault = (yield from self.load_vault(scope)) if uses_own else Vault()
        result = yield from self.engine.scan(ctx, [segment], vault)
        if uses_own and (renames := (yield from self.share_vault(scope, vault))):
            result.texts = [renames.apply(text) for text in result.texts]
        if self.reporter:
            self.reporter.begin_turn(ctx)
        for firing in result.verdict.firings:
            if self.reporter or firing.action != "redact":
                yield from self.conclude(
                    scope, Report(ctx, result.verdict, result.redactions, result.latency_ms)
                )
                break
        return result

    def screen(self, scope: Scope, definition: Any) -> Steps[Screening]:
        fields = tool_fields(definition)
        named = fields.get("function", fields)
        server = {"server": fields["server"]} if "server" in fields else None
        ctx = self.runtime.content_context(scope, "tool_description", named.get("name"), server)
        result = yield from self.scan(scope, ctx, Segment(tool_text(fields)), Vault())
        if not result.decisive:
            return Screening(True, None, result.hits)
        found = ", ".join(result.verdict.categories)
        return Screening(False, f"{result.decisive.message} ({found})", result.hits)

    def conclude(self, scope: Scope, report: Report) -> Steps[None]:
        """A redaction is in the caller's hands. Refusals and `log` hits also go on record."""
        verdict = report.verdict
        if any(
            firing.fresh and firing.action not in ("allow", "redact") for firing in verdict.firings
        ):
            outcome = {"block": "blocked", "approve": "pending"}.get(verdict.action, "ok")
            hits = hit_records([(report.ctx.tool, verdict)])
            entry = {"kind": "content", "outcome": outcome, "hits": hits}
            yield from self.runtime.record(scope.id.agent, scope.id.run, entry)
        yield from self.tell([report])

    def tell(self, reports: Sequence[Report]) -> Steps[None]:
        for report in reports if self.reporter else ():
            yield from self.reporter.report(*report)  # type: ignore[union-attr]


class TextStream:
    """Feed it chunks; it returns what may be shown. A refusal raises `GuardrailTripwireError`."""

    def __init__(
        self, texts: Texts, scope: Scope, ctx: Context, source: Source | None, vault: Vault | None
    ) -> None:
        self._texts, self._scope, self._ctx, self._source = texts, scope, ctx, source
        self._uses_own_vault = vault is None
        self.vault = vault or scope.vault or Vault()
        self._gate: StreamGate | None = None
        self._is_over = False

    @property
    def hits(self) -> list[Hit]:
        return hits_of(self._gate.verdict.firings) if self._gate else []

    def feed(self, chunk: str) -> str:
        return run(self._step(chunk))

    def close(self) -> str:
        """The rest of the text. Call it once the last chunk is in."""
        return run(self._step(None))

    async def afeed(self, chunk: str) -> str:
        return await arun(self._step(chunk))

    async def aclose(self) -> str:
        return await arun(self._step(None))

    def _step(self, chunk: str | None) -> Steps[str]:
        gate = self._gate or (yield from self._open())
        try:
            released = yield from (gate.close() if chunk is None else gate.feed(_text(chunk)))
            if self._uses_own_vault and "[" in released:
                renames = yield from self._texts.share_vault(self._scope, self.vault)
                released = renames.apply(released)
        except GuardError:
            yield from self._end(gate)
            raise
        if chunk is None:
            yield from self._end(gate)
        return released

    def _open(self) -> Steps[StreamGate]:
        if self._uses_own_vault and not self._scope.is_default:
            self.vault = yield from self._texts.load_vault(self._scope)
        plan = yield from self._texts.engine.plan(self._ctx)
        self._gate = StreamGate(plan, self._ctx, self.vault, self._source)
        return self._gate

    def _end(self, gate: StreamGate) -> Steps[None]:
        if not self._is_over:
            self._is_over = True
            if self._uses_own_vault:
                yield from self._texts.save_vault(self._scope, self.vault)
            report = Report(self._ctx, gate.verdict, gate.redactions, gate.seconds * 1000)
            yield from self._texts.conclude(self._scope, report)


def _held_key(scope: Scope, history_id: str) -> str:
    return f"held/{len(scope.id.agent)}/{scope.id.agent}/{history_id}"


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise GuardError(
            "INVALID_ARGUMENTS",
            f"Only text can be scanned, not {type(value).__name__}.",
            "Decode it first.",
        )
    return value
