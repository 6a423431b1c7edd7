"""The one engine behind every way in. Hosts talk to it through a `Conversation`."""
