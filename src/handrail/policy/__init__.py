"""The policy schema and its loader."""

from handrail.policy.loader import PolicySource, load_policy, recommended_policy
from handrail.policy.schema import Policy

__all__ = ["Policy", "PolicySource", "load_policy", "recommended_policy"]
