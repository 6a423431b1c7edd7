"""`handrail eval`: how well a policy judges labelled rows."""

from handrail.cli.eval.command import evaluate as eval

__all__ = ["eval"]
