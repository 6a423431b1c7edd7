"""The whole policy."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from handrail.policy import capabilities as calls
from handrail.policy import operations as ops
from handrail.policy.base import AnyCase, Section
from handrail.policy.bundle import BundleStage, CheckSettings
from handrail.policy.content import Content
from handrail.policy.flow import FlowSwitch
from handrail.policy.gateway import Gateway
from handrail.policy.problems import KeyPath, Misplaced, suggestion
from handrail.policy.proxy import Proxy, Upstream
from handrail.policy.state import State

BUILT_IN_COUNTERS = ("tool_calls", "writes", "deletes", "emails", "spend_usd")
# The two formats that a policy may be written in have different defaults.
_CAPABILITY_KEYS = frozenset({"defaults", "capabilities", "rules", "risk", "limits"})
_OPERATION_KEYS = frozenset(
    "mode upstreams classify allow deny caps counters loop dry_run approval kill spend agents "
    "audit alerts state".split()
)


class Policy(Section):
    """A validated policy. Make one with `load_policy`."""

    version: Literal[1] = 1
    content: Content = Field(default_factory=Content)
    passthrough: ops.Passthrough = Field(default_factory=ops.Passthrough)
    tools: dict[str, calls.ToolFacts] = {}
    flow: FlowSwitch = None
    on_tool_error: Annotated[Literal["halt", "continue"], AnyCase] = "halt"

    pre_flight: BundleStage | None = None
    input: BundleStage | None = None
    output: BundleStage | None = None
    checks: CheckSettings = Field(default_factory=CheckSettings)

    defaults: calls.Defaults = Field(default_factory=calls.Defaults)
    capabilities: dict[calls.CapabilityName, calls.Capability] = {}
    rules: tuple[calls.CallRule, ...] = ()
    risk: calls.RiskThresholds = Field(default_factory=calls.RiskThresholds)
    limits: calls.Limits = Field(default_factory=calls.Limits)

    mode: Annotated[ops.Mode | None, AnyCase] = None
    upstreams: tuple[Upstream, ...] = ()
    proxy: Proxy = Field(default_factory=Proxy)
    gateway: Gateway = Field(default_factory=Gateway)
    classify: ops.Classify = Field(default_factory=ops.Classify)
    allow: ops.Patterns = ()
    deny: ops.Patterns = ()
    caps: ops.Caps = Field(default_factory=ops.Caps)
    counters: dict[str, ops.Patterns] = {}
    loop: ops.Loop = Field(default_factory=ops.Loop)
    dry_run: ops.DryRun = Field(default_factory=ops.DryRun)
    approval: ops.ApprovalSettings = Field(default_factory=ops.ApprovalSettings)
    kill: ops.Kill = Field(default_factory=ops.Kill)
    spend: ops.Spend = Field(default_factory=ops.Spend)
    agents: tuple[ops.Agent, ...] = ()
    audit: ops.AuditSettings = Field(default_factory=ops.AuditSettings)
    alerts: ops.Alerts = Field(default_factory=ops.Alerts)
    dashboard: ops.DashboardSettings = Field(default_factory=ops.DashboardSettings)
    telemetry: ops.Telemetry = Field(default_factory=ops.Telemetry)
    state: State = Field(default_factory=State)

    _file: Path | None = PrivateAttr(None)
    _hash: str = PrivateAttr("")

    def located(self, file: Path | None, policy_hash: str) -> Self:
        """The loader calls this to record the policy's file and hash."""
        self._file, self._hash = file, policy_hash
        return self

    @property
    def file(self) -> Path | None:
        """The file that the policy was loaded from, if there is one."""
        return self._file

    @property
    def hash(self) -> str:
        """The digest that identifies this policy in the audit log."""
        return self._hash

    def path(self, relative: str) -> Path:
        """Paths of Handrail's own files count from the policy's folder."""
        return (self._file.parent if self._file else Path.cwd()) / Path(relative).expanduser()

    @property
    def kill_file(self) -> Path:
        """The file whose presence turns the kill switch on."""
        return self.path(self.kill.file or f"{self.state.dir}/KILL")

    @property
    def has_capability_keys(self) -> bool:
        """Whether `defaults`, `limits` and the risk thresholds are in force."""
        return not _CAPABILITY_KEYS.isdisjoint(self.model_fields_set)

    @property
    def breaks_loops(self) -> bool:
        """Whether the loop breaker is in force."""
        keys = self.model_fields_set - {"version"}
        return self.loop.enabled and (not keys or not _OPERATION_KEYS.isdisjoint(keys))

    @property
    def default_mode(self) -> ops.Mode:
        """The policy's `mode`. Without one it is enforce, or dry-run if there are `upstreams`."""
        return self.mode or ("dry-run" if "upstreams" in self.model_fields_set else "enforce")

    @property
    def known_capabilities(self) -> list[str]:
        """The built-in capabilities, and those that the policy declares."""
        return [*calls.BASELINE_RISK, *self.capabilities]

    @model_validator(mode="after")
    def _names_refer_to_something(self) -> Self:
        for path, name, known in self._references():
            if name not in known:
                advice = suggestion(name, known, "Declare it first.")
                raise Misplaced(path, f"'{name}' is not one of: {', '.join(known)}. {advice}")
        for key in ("upstreams", "agents"):
            for name, count in Counter(item.name for item in getattr(self, key)).items():
                if count > 1:
                    raise Misplaced([key], f"the name '{name}' appears twice. Rename one.")
        return self

    def _references(self) -> Iterator[tuple[KeyPath, str, list[str]]]:
        capabilities, counters = self.known_capabilities, [*BUILT_IN_COUNTERS, *self.counters]
        for index, rule in enumerate(self.rules):
            if rule.capability:
                yield ("rules", index, "capability"), rule.capability, capabilities
        for pattern, facts in self.tools.items():
            if facts.capability:
                yield ("tools", pattern, "capability"), facts.capability, capabilities
        owners: list[tuple[KeyPath, ops.Caps]] = [((), self.caps)]
        owners += [(("agents", index), agent.caps) for index, agent in enumerate(self.agents)]
        for owner, caps in owners:
            for scope, limits in caps:
                for counter in limits:
                    yield (*owner, "caps", scope, counter), counter, counters
