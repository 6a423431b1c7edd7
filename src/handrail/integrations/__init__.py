"""Adapters for provider SDKs. They translate, and decide nothing."""
