"""Provider formats, to and from the text that rules read."""
