"""The checks of an OpenAI Guardrails bundle."""
