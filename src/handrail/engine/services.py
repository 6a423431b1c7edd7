"""What a guard brings to every call."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from handrail.calls.judge import Judge
from handrail.calls.tool import Tool, describe_tool
from handrail.detect.tool_text import tool_fields
from handrail.engine.flow import FlowControl
from handrail.engine.operator import Operator
from handrail.engine.passages import PassageKeeper
from handrail.engine.providers import ApprovalProvider
from handrail.engine.runtime import Runtime
from handrail.engine.screening import Screener
from handrail.engine.tool.registry import Registered
from handrail.engine.vaults import VaultKeeper
from handrail.errors import GuardError

if TYPE_CHECKING:
    from handrail.checks.bundle import Bundle


class Services(msgspec.Struct, eq=False):
    runtime: Runtime
    operator: Operator
    screener: Screener
    vaults: VaultKeeper
    passages: PassageKeeper
    flow: FlowControl | None
    bundle: "Bundle | None"
    judge: Judge | None
    approval: ApprovalProvider | None
    approval_timeout: float
    turn_timeout: float
    registry: dict[str, Registered] = {}

    def describe(self, tool: Any) -> Tool:
        """`tool` is a name, a definition, or what this returned earlier, which is quickest."""
        if isinstance(tool, Tool):
            return tool
        if isinstance(tool, str):
            registered = self.registry.get(tool)
            return registered.tool if registered else self.runtime.describe(tool)
        try:
            fields = tool_fields(tool)
        except TypeError:
            fields = {}
        if not (isinstance(fields.get("name"), str) and fields["name"]):
            raise GuardError(
                "INVALID_ARGUMENTS",
                "The tool has no name.",
                "Pass its name, or a definition with `name` at the top level.",
            )
        hints = dict(fields.get("annotations") or {})
        hints.setdefault("readOnlyHint", hints.get("read_only_hint"))
        hints.setdefault("destructiveHint", hints.get("destructive_hint"))
        inputs = fields.get("inputSchema") or fields.get("input_schema") or fields.get("parameters")
        return describe_tool(
            fields["name"],
            self.runtime.policy,
            annotations=hints,
            output_schema=fields.get("outputSchema") or fields.get("output_schema"),
            input_schema=inputs if isinstance(inputs, Mapping) else None,
        )
