"""Tool-call decisions, one file a step."""
