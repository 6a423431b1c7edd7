"""Decides whether a glob is aimed at a credential path."""

from fnmatch import fnmatchcase

from handrail.calls.sensitive_paths import CREDENTIAL_NAMES, CREDENTIAL_PARENTS
from handrail.detect import lazy

# Browser stores are left out: `log*` and `*data*` match their names by accident.
_NAMES = (
    *(name for name in CREDENTIAL_NAMES if name.startswith((".", "id_", "credentials"))),
    *(".env.local", ".env.production"),
)
_WILDCARD = lazy.pattern(r"\[[^\]]{2,64}\]|[*?\[\]]")
_MAX_NAME_LENGTH = 255


def aims_at_credentials(pattern: str) -> bool:
    """`.en?` does. `*`, `.*` and `*.json` do not: they single nothing out."""
    parent = ""
    for part in pattern.lower().replace("[^", "[!").split("/"):
        stem = _WILDCARD.sub("", part.lstrip(".").partition(".")[0])
        if stem:
            # One letter is a clue in a hidden name, but `i*` is not a search for keys.
            is_specific = part[0] == "." or len(stem) > 2
            if is_specific and any(_matches(name, part, stem) for name in _NAMES):
                return True
            for name, directory in CREDENTIAL_PARENTS.items():
                if _matches(name, part, stem) and _matches(directory, parent, ""):
                    return True
        elif part and part != "." and parent == ".docker":
            return True
        if part not in ("", "."):
            parent = part
    return False


def _matches(name: str, pattern: str, letters: str) -> bool:
    # Wildcards never match a leading dot. Compiling a pattern is slow, so that test comes last.
    return (
        (name[0] == ".") == pattern.startswith(".")
        and all(letter in name for letter in letters)
        and len(pattern) <= _MAX_NAME_LENGTH
        and fnmatchcase(name, pattern)
    )
