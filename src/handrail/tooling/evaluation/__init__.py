"""How well a policy judges labelled rows."""
