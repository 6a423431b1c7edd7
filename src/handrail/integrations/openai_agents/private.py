"""What the Agents SDK has no public way to tell."""

from typing import Any

from agents import Agent, FunctionTool


def agent_behind(tool: FunctionTool) -> Agent[Any] | None:
    """The agent whose `as_tool` made this tool, if one did."""
    agent: Agent[Any] | None = tool._agent_instance
    return agent
