"""`Guard` and `Session`, which drive the pipelines."""
