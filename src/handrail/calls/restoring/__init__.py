"""Puts hidden values back into a call's arguments, so that each stays a value.

In SQL and in shell commands a value is quoted for its place. Each placeholder first becomes a
stand-in, a plain word that any parser leaves whole. `sql` and `shell` then find where it stands.
"""

from .arguments import restorer

__all__ = ["restorer"]
