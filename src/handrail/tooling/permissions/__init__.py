"""What a change to a policy or to an agent's settings lets the agent do that it could not before."""
