"""What Pydantic AI has no public way to tell or do."""

from typing import Any

from pydantic_ai._parts_manager import ModelResponsePartsManager
from pydantic_ai.models import StreamedResponse


def can_pause(ctx: Any) -> bool:
    """Whether the run can wait for an approval. If not, Pydantic AI answers a pause by failing it."""
    return (
        ctx._output_submitter is None
        or ctx._output_submitter.ctx.deps.output_schema.allows_deferred_tools
        or bool(ctx.root_capability._handles_deferred_tool_calls(ctx))
    )


def parts_of(stream: StreamedResponse) -> ModelResponsePartsManager:
    """The manager through which a stream builds its parts and their events."""
    return stream._parts_manager
