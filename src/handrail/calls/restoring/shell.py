"""How to write a value at each place in a shell command.

A value may pass through several readers, as in `bash -c "psql -c '…'"`. It is quoted for the last
one first. The finished line is then analysed again, and must give every program the same words.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from handrail.calls.restoring.foreign import AS_A_WORD, PLAIN, foreign_spellings, sed_spellings
from handrail.calls.restoring.sql import sql_spellings
from handrail.calls.restoring.stand_ins import Spellings, StandIns, UnquotableError, filled
from handrail.calls.shell.analysis import trace
from handrail.calls.shell.databases import CONTAINERS, sql_given_to
from handrail.calls.shell.interpreters import LANGUAGES, SHELLS
from handrail.calls.shell.network import SSH_VALUED
from handrail.calls.shell.options import names, split_options
from handrail.calls.shell.report import Findings, TooComplexError
from handrail.calls.shell.state import Call, Word
from handrail.calls.shell.syntax import parse
from handrail.calls.sql.recognising import looks_like_sql
from handrail.content import quoting

if TYPE_CHECKING:
    from tree_sitter import Node

_UNCLEAR = "in a command that is hard to follow"
_FILTERS = names("awk gawk mawk nawk sed jq yq")
_OTHER_LANGUAGES = (
    LANGUAGES.keys()
    | _FILTERS
    | names("deno powershell pwsh cmd mongo mongosh redis-cli cqlsh expect")
)
# These hand their words to a shell that the analysis does not follow.
_REMOTE_SHELLS = names("ssh adb tmux screen at batch crontab vagrant")
_SCRIPTS = (".py", ".js", ".mjs", ".ts", ".rb", ".pl", ".php")
_QUOTES = {
    "raw_string": quoting.in_single_quotes,
    "string": quoting.in_double_quotes,
    "ansi_c_string": quoting.in_ansi_quotes,
}
_EVALUATED = names(
    "arithmetic_expansion expansion simple_expansion subscript c_style_for_statement"
)


def shell_spellings(line: str, stand_ins: StandIns) -> Spellings:
    """Raises `UnquotableError`."""
    try:
        spellings = _spellings(line, stand_ins)
    except TooComplexError:
        raise UnquotableError(next(iter(stand_ins.values)), _UNCLEAR, AS_A_WORD) from None
    known = {
        value: {value, *quoting.quoted_spellings(value)} for value in stand_ins.values.values()
    }
    for stand_in, spelling in spellings.items():
        # It must be hidden again when the model's history is sent back.
        if not any(own in spelling for own in known[stand_ins.values[stand_in]]):
            raise UnquotableError(stand_in, "under too many shells", AS_A_WORD)
    return spellings


def _spellings(line: str, stand_ins: StandIns, depth: int = 0) -> Spellings:
    if depth > quoting.MAX_SHELLS:
        raise TooComplexError
    found = _trace(line)
    received = {place[0]: stand_ins.values[place[0]] for place in stand_ins.found_in(line)}
    settled: Spellings = {}
    for call in found.calls:
        for stand_in, spelling in _as_received(call, stand_ins, depth):
            if settled.setdefault(stand_in, spelling) != spelling:
                raise UnquotableError(stand_in, "where two programs read it differently", AS_A_WORD)
    received |= settled
    awkward = [own for own, spelling in received.items() if not PLAIN.fullmatch(spelling)]
    if found.is_opaque and not awkward:
        return received
    if not found.is_opaque:
        spellings = _through_shells(found.scripts, stand_ins, received)
        restored = _trace(filled(line, spellings))
        if not restored.is_opaque and _words(restored, {}) == _words(found, received):
            return spellings
    raise UnquotableError([*awkward, *received][0], _UNCLEAR, AS_A_WORD)


def _trace(line: str) -> Findings:
    return trace(line, "/work", "/home")


def _texts(call: Call) -> list[str]:
    return [word.text for word in (*call.args, call.stdin.content) if word is not None]


def _words(found: Findings, spellings: Spellings) -> list[list[str]]:
    """What each program is given. A shell's code is left out, since its programs are listed too."""
    return [
        [filled(text, spellings) for text in (call.name, *_texts(call))]
        for call in found.calls
        if call.name not in SHELLS
    ]


def _as_received(call: Call, stand_ins: StandIns, depth: int) -> Iterator[tuple[str, str]]:
    """How the program needs its values spelt, if they are more to it than plain text."""
    sql, texts = sql_given_to(call), _texts(call)
    line, shell_at = _line_handed_on(call), _shell_among(call)
    for index, text in enumerate(texts):
        places = list(stand_ins.found_in(text))
        if not places:
            continue
        is_alone = text == places[0][0]
        may_be_option = index < len(call.args) and "--" not in texts[:index]
        if may_be_option and not places[0].start() and stand_ins.values[places[0][0]][:1] == "-":
            raise UnquotableError(places[0][0], "where it would be an option", "Put `--` first.")
        if places[0][0] in line:
            continue
        if given := next((own for own in sql if places[0][0] in own[0]), None):
            yield from sql_spellings(given[0], stand_ins, given[1]).items()
        elif call.name in _REMOTE_SHELLS or shell_at < min(index, len(call.args)):
            yield from foreign_spellings(text, stand_ins).items()
        elif call.name == "sed" and index < len(call.args) and not is_alone:
            is_extended = split_options(call.args).has("-E", "-r", "--regexp-extended")
            yield from sed_spellings(text, stand_ins, is_extended).items()
        elif call.name in _OTHER_LANGUAGES and _is_code(call, index, is_alone):
            yield from foreign_spellings(text, stand_ins, call.name).items()
        elif call.name not in SHELLS:
            _check_formats(call, index, text, places, stand_ins)
            # What `echo` or `cat` passes to a client is quoted for that client, when it is met.
            if looks_like_sql(text.partition(";")[0]) and not _reaches_client(call, places[0][0]):
                yield from sql_spellings(text, stand_ins, None).items()
    if any(stand_ins.found_in(line)):
        yield from _spellings(line, stand_ins, depth + 1).items()


def _shell_among(call: Call) -> int:
    """The place of a shell among another program's words, as in `docker exec app sh`, or past them."""
    is_ssh = call.name == "gcloud" and any(word.text == "ssh" for word in call.args)
    shells = {"ssh"} if is_ssh else set() if call.name in SHELLS else SHELLS
    programs = (word.text.rpartition("/")[2] for word in call.args)
    return next(
        (index for index, program in enumerate(programs) if program in shells), len(call.args)
    )


def _line_handed_on(call: Call) -> str:
    """The line that a shell on another host, or in a container, will read."""
    if call.name == "ssh":
        operands = split_options(call.args, SSH_VALUED, stop_at_operand=True).operands
        # Options may also follow the host.
        words = split_options(operands[1:], SSH_VALUED, stop_at_operand=True).operands
        return " ".join(word.text for word in words)
    match [word.text for word in call.args[_shell_among(call) :] if call.name in CONTAINERS]:
        case ["sh" | "bash" | "/bin/sh" | "/bin/bash", "-c" | "-lc" | "-ec", line, *_]:
            return line
    return ""


def _is_code(call: Call, index: int, is_alone: bool) -> bool:
    """A word of its own is data, unless an option says that it is the program."""
    before = call.args[index - 1].text if 0 < index <= len(call.args) else ""
    is_input = index == len(call.args)
    if call.name in LANGUAGES and _names_a_script(call.args[:index], call.name):
        # The rest are the script's own arguments and input, unless it is `manage.py shell -c`.
        return before in ("-c", "--eval", "--command")
    if re.fullmatch(r"-[a-zA-Z]*[ceE]|-[pr]|--eval", before):
        return True
    if call.name in LANGUAGES:
        has_script = any(not word.text.startswith("-") for word in call.args[:index])
        return not has_script or (is_input and any(word.text == "-" for word in call.args))
    if is_input:
        return call.name not in _FILTERS
    if call.name == "redis-cli":
        return before.lower() == "eval"
    return before != "-v" and (not is_alone or index == 0)


def _names_a_script(words: list[Word], program: str) -> bool:
    language = LANGUAGES[program]
    given = split_options(words, language.inline | language.other_values, stop_at_operand=True)
    return any(word.text.endswith(_SCRIPTS) for word in given.operands[:1])


def _check_formats(
    call: Call, index: int, text: str, places: list[re.Match[str]], stand_ins: StandIns
) -> None:
    is_format = call.name == "echo" or (call.name == "printf" and index == 0)
    prints = call.name in ("echo", "printf", "cat")
    feeds_xargs = prints and "xargs" in call.scope.findings.scripts[0]
    for place in places:
        value = stand_ins.values[place[0]]
        # Whether `echo` reads backslashes depends on the shell.
        if is_format and ("\\" in value or (call.name == "printf" and "%" in value)):
            raise UnquotableError(place[0], f"where {call.name} would alter it", "Use printf %s.")
        if feeds_xargs and not PLAIN.fullmatch(value):
            raise UnquotableError(place[0], "where xargs would take it apart", AS_A_WORD)
        if "\\" in value and call.name in _FILTERS and "=" in text:
            raise UnquotableError(place[0], "where awk would alter it", AS_A_WORD)
        # As in `rails runner "User.find_by(email: '…')"`, whose program is not known here.
        mark, call_text = text[place.start() - 1 : place.start()], text[: place.start()][-200:]
        ends_string = mark in ("'", '"') and mark in value
        if (
            ends_string
            and re.search(r"\w\([^()]*+\Z", call_text)
            and not _reaches_language(call, text)
        ):
            raise UnquotableError(place[0], "in what seems to be code", AS_A_WORD)
        is_json = text[:1] in ("{", "[") and '"' in text[: place.start()][-200:]
        if is_json and re.search(r'["\\\n]', value):
            raise UnquotableError(place[0], "in JSON inside a command", "Build it with jq --arg.")


def _reaches_language(call: Call, text: str) -> bool:
    """As in `uv run python -c`, where the text is quoted when `python` is met."""
    return any(
        c.name in LANGUAGES and text in _texts(c)
        for c in call.scope.findings.calls
        if c is not call
    )


def _reaches_client(call: Call, stand_in: str) -> bool:
    calls = call.scope.findings.calls
    return any(stand_in in text for other in calls for text, _ in sql_given_to(other))


def _through_shells(scripts: list[str], stand_ins: StandIns, received: Spellings) -> Spellings:
    spellings = dict(received)
    for script in reversed(dict.fromkeys(scripts)):
        places = [p for p in stand_ins.found_in(script) if not PLAIN.fullmatch(received[p[0]])]
        root = parse(script) if places else None
        for place in places if root else ():
            node = root and root.descendant_for_byte_range(*place.span())
            spellings[place[0]] = _quoted(spellings[place[0]], place, node)
    return spellings


def _quoted(value: str, place: re.Match[str], node: "Node | None") -> str:
    script, around = place.string, list[str]()
    refusal = UnquotableError(place[0], "where the shell could read it as code", AS_A_WORD)
    # Arithmetic runs the commands in a subscript, however the word was quoted.
    if "\0" in value or re.search(r"\[.*[$`]", value, re.S):
        raise refusal
    quote: quoting.Quote | None = None
    while node and node.type not in ("command_substitution", "process_substitution"):
        around.append(node.type)
        if node.type == "heredoc_redirect" and "heredoc_body" in around and not quote:
            opening = next(child for child in node.children if child.type == "heredoc_start")
            is_literal = re.search(r"""['"\\]""", script[opening.start_byte : opening.end_byte])
            quote = str if is_literal else quoting.in_here_document
        quote, node = quote or _QUOTES.get(node.type), node.parent
    is_line_bound = "comment" in around or "heredoc_body" in around
    if (
        not _EVALUATED.isdisjoint(around)
        or (node and script[node.start_byte] == "`")
        or (is_line_bound and "\n" in value)
        or (quote not in (str, quoting.in_single_quotes) and script[place.start() - 1] in "\\$")
    ):
        raise refusal
    return quote(value) if quote else f"'{quoting.in_single_quotes(value)}'"
