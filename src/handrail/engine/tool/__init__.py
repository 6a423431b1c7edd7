"""The tool-call pipeline, a file for each step."""
