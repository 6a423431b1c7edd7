"""What the adapters of all agent frameworks share."""
