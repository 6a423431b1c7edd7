"""What Vercel's `ai` has no public way to do."""

from typing import Any


def resolve_with(context: Any, resolver: Any) -> None:
    """Have `context.resolve`, which a custom loop may call, go through `resolver`."""
    context._tool_resolver = resolver
