"""`guard.wrap`: the clients of the providers' SDKs."""
