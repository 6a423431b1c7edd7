"""What `handrail init` does: plan every file's new text, then write it with a way back."""
