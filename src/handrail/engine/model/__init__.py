"""The model-call pipeline, a file for each step."""
