"""find: where it starts, whether it filters, and what it does with each match."""

from collections.abc import Callable

from handrail.detect import lazy

from .options import names
from .paths import note_file, note_tree_deletion
from .report import Use
from .state import COMPUTED, Call, Scope, Stream, Word

_RUNS = names("-exec -execdir -ok -okdir")
_WRITES = names("-fprint -fprint0 -fprintf -fls")
_NAME_TESTS = names("-name -iname -path -ipath -wholename")
# Any other test narrows the matches, so that a deletion spares part of the tree.
_NOT_FILTERS = names(
    "-delete -depth -d -mindepth -maxdepth -xdev -mount -follow -print -print0 -ls -true -a"
)
_DELETERS = names("rm unlink shred")
_WRITERS = names("chmod chown chgrp mv truncate touch sed gzip bzip2 rename")
_VIEWERS = names("cat grep egrep rg head tail wc ls stat file du echo md5sum sha256sum")
# Name tests that every match must pass, then one deletion. Anything else may widen the matches.
_PLAIN = r"(?:-(?:type|maxdepth|mindepth|mtime|mmin) [\w+-]+ |-depth |-empty )*"
_NAME = r"-i?name [\w.*?~#+-]+ "
_DELETES_BY_NAME = lazy.pattern(
    rf"{_PLAIN}(?:{_NAME}|\( {_NAME}(?:-o {_NAME})*\) ){_PLAIN}(?:-prune )?(?:-print )?"
    r"(?:-delete|-exec rm (?:-[rf]+ )*\{\} [;+])"
)


def inspect_find(call: Call, run: Callable[[list[Word], Scope, Stream], Stream]) -> None:
    scope = call.scope
    args = call.args
    start = next(
        (i for i, w in enumerate(args) if w.text not in ("-H", "-L", "-P", "-E")), len(args)
    )
    end = next((i for i in range(start, len(args)) if args[i].text[:1] in "-(!"), len(args))
    roots = args[start:end] or [Word(".")]
    commands: list[list[Word]] = []
    patterns: list[Word] = []
    deletes = is_filtered = excludes = False
    rest = iter(args[end:])
    for word in rest:
        if word.text in _RUNS:
            command: list[Word] = []
            for part in rest:
                if part.text == ";" or (part.text == "+" and command and "{}" in command[-1].text):
                    break
                command.append(part._replace(is_known=False) if "{}" in part.text else part)
            commands.append(command)
        elif word.text in _WRITES:
            note_file(next(rest, COMPUTED), "write", scope)
        elif word.text == "-type":
            is_filtered |= next(rest, COMPUTED).text not in ("f", "d")
        elif word.text in _NAME_TESTS:
            patterns.append(next(rest, COMPUTED))
            is_filtered |= patterns[-1].text != "*"
        else:
            deletes |= word.text == "-delete"
            excludes |= word.text in ("!", "-not", "-prune")
            is_filtered |= word.text.startswith("-") and word.text not in _NOT_FILTERS
    programs = {word.text.rpartition("/")[2] for command in commands for word in command[:2]}
    deletes |= bool(programs & _DELETERS)
    use: Use = "delete" if deletes else "write" if programs & _WRITERS else "read"
    acts = deletes or bool(commands)
    if deletes:
        scope.findings.floor(70, "find deletes the files that it matches")
    # With -L, links lead the search out of the folders that would be checked.
    is_by_name = deletes and start == 0 and _deletes_by_name(args[end:])
    only_named = tuple(pattern.text for pattern in patterns) if is_by_name else ()
    for root in roots:
        if deletes and not is_filtered:
            note_tree_deletion(root, scope)
        else:
            note_file(root, use, scope, recursive=acts, is_listing=not acts, only_named=only_named)
    if acts and not excludes:
        for pattern in patterns:
            _note_sought_name(pattern, use, roots[0], scope)
            if use == "read" and any(c and c[0].text not in _VIEWERS for c in commands):
                _note_sought_name(pattern, "unknown", roots[0], scope)
    for command in commands:
        if inner := scope.nested():
            run(command, inner, call.stdin)


def _deletes_by_name(expression: list[Word]) -> bool:
    is_literal = all(word.is_known and " " not in word.text for word in expression)
    return is_literal and bool(_DELETES_BY_NAME.fullmatch(" ".join(w.text for w in expression)))


def _note_sought_name(pattern: Word, use: Use, root: Word, scope: Scope) -> None:
    """`find . -name id_rsa -exec cat {} +` names its file as surely as `cat` would."""
    is_glob = any(character in pattern.text for character in "*?[")
    path = f"{root.text.rstrip('/')}/{pattern.text.removeprefix('./')}"
    note_file(Word(path, root.is_known and pattern.is_known, is_glob or root.is_glob), use, scope)
