"""Permission diff, evaluation, set-up and replay, as library code."""
