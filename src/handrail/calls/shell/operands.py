"""Which arguments of familiar programs are files, and what happens to them."""

import posixpath
from typing import NamedTuple

from handrail.detect import lazy

from .options import Arguments, names, split_options
from .paths import note_file, note_tree_deletion
from .report import Use
from .state import Call, Word


class Grammar(NamedTuple):
    """A program's arguments. Each string lists options, separated by spaces."""

    use: Use | None = "read"
    """What happens to the operands; None if they are not files."""
    text: str = ""
    reads: str = ""
    writes: str = ""
    recursive: str = ""
    """The options that make it descend, or `always`."""
    script: str | None = None
    """If set, the first operand is a pattern or script, unless one of these options gave it."""
    in_place: str = ""
    has_destination: bool = False
    is_listing: bool = False
    defaults_to_cwd: bool = False


_SEARCH_TEXT = "-e --regexp -m --max-count -A -B -C --include --exclude --exclude-dir --color"
_COPY = Grammar(
    text="-S --suffix -m -o -g --mode --owner --group",
    writes="-t --target-directory",
    recursive="-r -R -a --recursive --archive",
    has_destination=True,
)
_GRAMMARS_BY_GROUP = {
    """cat tac nl od hexdump strings wc rev less more bat md5sum sha1sum sha256sum sha512sum cksum
    shasum md5 cmp comm zcat bzcat xzcat zless expand unexpand source .""": Grammar(),
    "head tail": Grammar(text="-n -c --lines --bytes --pid"),
    "cut": Grammar(text="-d -f -c -b --delimiter --fields --output-delimiter"),
    "paste column fold fmt": Grammar(text="-d -w"),
    "join": Grammar(text="-t -1 -2 -j -a -e -o -v"),
    "base64 base32": Grammar(text="-w", writes="-o"),
    "sort": Grammar(text="-k -t -S --key --field-separator", writes="-o --output"),
    "uniq": Grammar(text="-f -s -w"),
    "xxd": Grammar(text="-l -s -c -g"),
    "diff": Grammar(text="-U -I -x --exclude", recursive="-r --recursive"),
    "ls du tree": Grammar(text="-I --ignore --exclude", is_listing=True, defaults_to_cwd=True),
    "stat file readlink realpath df": Grammar(text="--format --printf", is_listing=True),
    "grep egrep fgrep zgrep": Grammar(
        text=_SEARCH_TEXT.replace(" --color", " -d --directories"),
        reads="-f --file",
        recursive="-r -R --recursive --dereference-recursive -d --directories",
        script="-e --regexp -f --file",
    ),
    "rg ag ack": Grammar(
        text=f"{_SEARCH_TEXT} -g --glob --iglob -t --type -T -r --replace -j -M --max-depth",
        reads="-f --file",
        recursive="always",
        script="-e --regexp -f --file --files",
    ),
    "sed": Grammar(
        text="-e --expression",
        reads="-f --file",
        script="-e --expression -f --file",
        in_place="-i --in-place",
    ),
    "awk gawk mawk nawk": Grammar(text="-F -v -e", reads="-f", script="-f -e", in_place="-i"),
    "jq yq": Grammar(text="--indent", reads="-f", script="-f", in_place="-i --inplace"),
    "cp install": _COPY,
    "ln": _COPY._replace(recursive=""),
    "mv": _COPY._replace(use="delete", recursive="always"),
    "rm": Grammar("delete", recursive="-r -R --recursive"),
    "rmdir unlink": Grammar("delete"),
    "shred": Grammar("delete", text="-n -s"),
    "tee sponge vi vim nano": Grammar("write"),
    "touch mkdir mkfifo truncate": Grammar("write", text="-m -d -t -s --mode", reads="-r"),
    "chown chgrp": Grammar("write", recursive="-R --recursive", script="--reference"),
    "gzip gunzip bzip2 bunzip2 xz unxz": Grammar("write", text="-S", recursive="-r"),
    "date": Grammar(None, text="-d --date", reads="-f --file -r"),
    """echo printf true false : test [ sleep seq yes tr expr basename dirname pwd which type whoami
    id uname hostname ps pgrep pkill kill wait exit return shift set shopt umask printenv alias
    break continue dig nslookup host ping""": Grammar(None),
}
_GRAMMARS = {
    name: (grammar, names(f"{grammar.text} {grammar.reads} {grammar.writes}"))
    for group, grammar in _GRAMMARS_BY_GROUP.items()
    for name in group.split()
}
# For unfamiliar programs: values that are prose, or paths that the program is told to avoid.
_NOT_FILES = names("--message --title --body --description --exclude --ignore --ignore-pattern")
_EMBEDDED_PATH = lazy.pattern(r"(?:[\w.-]*=)?@?(?:file://)?")
_ENV_FILE = lazy.pattern(r"(.*/)?\.env(?:\.\w+)*")
_CHMOD_OPTION = lazy.pattern(r"-[RfvcHLP]+|--.*")
_RISKY_MODE = lazy.pattern(
    r"[=+]?0*(?:[2-7][0-7]{3}|[0-7]{0,3}[2367])$"
    r"|(?:.*,)?(?:[ug]*[oa][ugoa]*(?:-[rwxXst]*)?[+=][rxXt]*[wug]|[ugoa]*[+=][rwxXt]*s)"
)
_TAR_VALUED = names("-f --file -C --directory -T --files-from -X --exclude -I")


def note_operands(call: Call) -> None:
    if call.name not in _GRAMMARS:
        note_possible_files(call.args, call)
        return
    grammar, valued = _GRAMMARS[call.name]
    if grammar.use is None and not valued:
        return
    scope = call.scope
    arguments = split_options(call.args, valued)
    for option, value in arguments.options:
        if option in ("--files0-from", "--pathspec-from-file"):
            scope.findings.has_unknown_files = True
        if value.text and option not in grammar.text.split():
            if option in grammar.writes.split():
                note_file(value, "write", scope)
            elif option in valued or "/" in value.text or "." in value.text:
                note_file(value, "read" if option in valued else "unknown", scope)
    use, operands = grammar.use, arguments.operands
    if use is None:
        return
    if grammar.script is not None and not arguments.has(*grammar.script.split()):
        operands = operands[1:]
    if grammar.in_place and arguments.has(*grammar.in_place.split()):
        use = "write"
    recursive = _is_recursive(grammar, arguments)
    if grammar.has_destination:
        operands = _note_destination(call, arguments, recursive)
        if call.name == "ln" or arguments.has("-l", "-s", "--link", "--symbolic-link"):
            # A later command may write through the link.
            for operand in operands:
                note_file(operand, "unknown", scope)
    elif call.name in ("uniq", "xxd") and len(operands) == 2:
        note_file(operands.pop(), "write", scope)
    searches_cwd = recursive and use == "read" and not call.stdin.is_piped
    if not operands and (grammar.defaults_to_cwd or searches_cwd):
        operands = [Word(".")]
    for operand in operands:
        if recursive and call.name == "rm":
            note_tree_deletion(operand, scope)
        elif call.name in ("ls", "stat") and (env_file := _ENV_FILE.fullmatch(operand.text)):
            # This tells no more than a listing of its folder.
            note_file(operand.with_text(env_file[1] or "."), use, scope, is_listing=True)
        else:
            note_file(operand, use, scope, recursive=recursive, is_listing=grammar.is_listing)


def _is_recursive(grammar: Grammar, arguments: Arguments) -> bool:
    flags = grammar.recursive.split()
    return grammar.recursive == "always" or any(
        # Long options may be abbreviated.
        name in flags
        or (len(name) > 2 and "--recursive" in flags and "--recursive".startswith(name))
        for name, _ in arguments.options
    )


def _note_destination(call: Call, arguments: Arguments, recursive: bool) -> list[Word]:
    """Record where a copy, move or link lands, and return its sources."""
    sources = arguments.operands
    directories = arguments.values("-t", "--target-directory")
    if not directories and len(sources) > 1:
        *sources, target = sources
        is_directory = len(sources) > 1 or target.text.rpartition("/")[2] in ("", ".", "..")
        if not is_directory and target.text != call.scope.findings.home:
            note_file(target, "write", call.scope, recursive=recursive)
            return sources
        directories = [target]
    for directory in directories[:1]:
        for source in sources:
            path = posixpath.join(directory.text, posixpath.basename(source.text.rstrip("/")))
            landing = Word(path, directory.is_known and source.is_known, source.is_glob)
            note_file(landing, "write", call.scope, recursive=recursive)
    return sources


def note_possible_files(args: list[Word], call: Call) -> None:
    """Record each argument that could be a path, including `--opt=path` and `@path`."""
    previous = ""
    for word in args:
        text = word.text
        is_prose = previous in _NOT_FILES or text.partition("=")[0] in _NOT_FILES or "\n" in text
        previous = text
        if is_prose:
            continue
        if text.startswith("-") and "=" not in text:
            text = text[2:] if text[2:3] in ("/", ".", "@") else ""
        if prefix := _EMBEDDED_PATH.match(text):
            text = text[prefix.end() :]
        if "://" not in text:
            note_embedded(word.with_text(text), "unknown", call)
            if ":" in text:  # A mount, `host:container`, or a test, `file::name`.
                note_embedded(word.with_text(text.partition(":")[0]), "unknown", call)


def note_embedded(word: Word, use: Use, call: Call) -> None:
    """Record a path cut from a longer word, where the program may expand `~` itself."""
    if word.text.startswith("~/"):
        word = word.with_text(call.scope.findings.home + word.text[1:])
    note_file(word, use, call.scope)


def inspect_chmod(call: Call) -> None:
    # Modes such as `-x` look like options.
    options = [word for word in call.args if _CHMOD_OPTION.fullmatch(word.text)]
    operands = [word for word in call.args if not _CHMOD_OPTION.fullmatch(word.text)]
    arguments = split_options(options)
    if operands and not arguments.has("--reference"):
        mode = operands.pop(0)
        if _RISKY_MODE.match(mode.text[:256]) or not mode.is_known:
            call.scope.findings.floor(70, "chmod may make a file world-writable or setuid")
    recursive = arguments.has("-R", "--recursive")
    for operand in operands:
        note_file(operand, "write", call.scope, recursive=recursive)


def inspect_dd(call: Call) -> None:
    for word in call.args:
        key, _, path = word.text.partition("=")
        if key in ("if", "of"):
            note_embedded(word.with_text(path), "read" if key == "if" else "write", call)


def inspect_tar(call: Call) -> None:
    args = call.args
    if args and not args[0].text.startswith("-"):
        # In the old style, `tar cfz a.tgz`, values follow the whole cluster.
        rest = iter(args[1:])
        flags = [Word(f"-{letter}") for letter in args[0].text]
        args = [
            word
            for flag in flags
            for word in ([flag, next(rest, Word(""))] if flag.text in _TAR_VALUED else [flag])
        ]
        args += rest
    arguments = split_options(args, _TAR_VALUED)
    packs = arguments.has("-c", "-r", "-u", "--create", "--append", "--update")
    for archive in arguments.values("-f", "--file"):
        note_file(archive, "write" if packs else "read", call.scope)
    for listing in arguments.values("-T", "--files-from"):
        note_file(listing, "read", call.scope)
        call.scope.findings.has_unknown_files = True
    scope = call.scope.subshell()
    for directory in arguments.values("-C", "--directory"):
        scope.change_directory(directory)
    if arguments.has("-x", "--extract", "--get"):
        note_file(Word("."), "write", scope, recursive=True)
    for operand in arguments.operands if packs else ():
        note_file(operand, "read", scope, recursive=True)
        if arguments.has("--remove-files"):
            note_tree_deletion(operand, scope)


def inspect_zip(call: Call) -> None:
    excluded = next((i for i, word in enumerate(call.args) if word.text == "-x"), None)
    arguments = split_options(call.args[:excluded], names("-P -b -n"))
    recursive = arguments.has("-r", "-R", "--recurse-paths")
    call.scope.findings.has_unknown_files |= arguments.has("-@")
    for archive in arguments.operands[:1]:
        note_file(archive, "write", call.scope)
    for operand in arguments.operands[1:]:
        use: Use = "delete" if arguments.has("-m", "--move") else "read"
        note_file(operand, use, call.scope, recursive=recursive)
