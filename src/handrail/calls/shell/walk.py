"""Visits a script's statements in the order that they run, tracking pipes and subshells."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from handrail.detect import lazy

from .commands import run_simple_command
from .network import DOWNLOADERS
from .paths import apply_redirects, note_file
from .report import TooComplexError
from .state import DOWNLOADED, Scope, Stream, Word
from .syntax import parse
from .variables import forget
from .words import Reader

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_SYNTAX_DEPTH = 40
_PARSE_COST = 40
# One command without operators or substitutions needs no parser.
_LONE_COMMAND = lazy.pattern(r"""(?:[\w ./:@%+,=*~-]|'[^']*+'|"[^"\\$`]*+")*+""")
_DELIMITER = lazy.pattern(r"""\\?([\w.-]+)|'([\w .-]+)'|"([\w .-]+)\"""", re.ASCII)
_SUBSTITUTIONS = ("command_substitution", "process_substitution", "arithmetic_expansion")
_REDIRECTS = ("file_redirect", "herestring_redirect", "heredoc_redirect")
_DOCUMENT_PARTS = ("<<", "heredoc_", "file_descriptor")
_SIMPLE = (
    *("command", "declaration_command", "unset_command", "file_redirect"),
    *("variable_assignment", "variable_assignments"),
)
_WORDS = (
    *("word", "string", "concatenation", "expansion", "regex", "extglob_pattern"),
    *_SUBSTITUTIONS,
)


def run_script(script: str, scope: Scope, stdin: Stream) -> Stream:
    """Analyse a script, and describe its output."""
    scope.findings.spend(len(script) + _PARSE_COST)
    scope.findings.scripts.append(script)
    if _LONE_COMMAND.fullmatch(script):
        reader = Reader(script, scope, stdin, lambda _offset: None)
        reader.read(0, len(script))
        return run_simple_command(reader, scope, stdin)
    root = parse(script)
    if root.has_error:
        scope.findings.is_opaque = True
    return _Walker(script, root).visit(root, scope, stdin)


class _Step(NamedTuple):
    """A command of a chain, with the operator before it and the redirections after it."""

    operator: str
    node: "Node | None"
    redirects: "list[Node]"


def _flatten(chain: "Node") -> list[_Step]:
    """Lay out `a && b | c > f`, which the grammar nests and whose `> f` it gives to the whole."""
    steps: list[_Step] = []
    operator = ""
    pending = [chain]
    while pending:
        node = pending.pop()
        kind = node.type
        if kind in ("list", "pipeline", "redirected_statement", "negated_command"):
            pending += reversed(node.children)
        elif kind in ("&&", "||", "|", "|&"):
            operator = kind
        elif kind in _REDIRECTS:
            if operator or not steps:
                steps.append(_Step(operator, None, []))
                operator = ""
            steps[-1].redirects.append(node)
            if kind == "heredoc_redirect":  # It holds the rest of its line.
                pending += [c for c in node.children if not c.type.startswith(_DOCUMENT_PARTS)][
                    ::-1
                ]
        elif kind in _WORDS or kind in ("raw_string", "number", "ansi_c_string"):
            if steps:
                steps[-1].redirects.append(node)
        elif kind not in ("!", "comment"):
            steps.append(_Step(operator, node, []))
            operator = ""
    return steps


class _Walker:
    def __init__(self, script: str, root: "Node") -> None:
        self._script = script
        self._root = root

    def visit(self, node: "Node", scope: Scope, stdin: Stream) -> Stream:
        scope.syntax_depth += 1
        if scope.syntax_depth > _MAX_SYNTAX_DEPTH:
            raise TooComplexError
        output = _VISITORS.get(node.type, _Walker.sequence)(self, node, scope, stdin)
        scope.syntax_depth -= 1
        return output

    def sequence(self, node: "Node", scope: Scope, stdin: Stream) -> Stream:
        outputs = []
        children = node.children
        for index, child in enumerate(children, 1):
            if child.is_named:
                in_background = index < len(children) and children[index].type == "&"
                outputs.append(
                    self.visit(child, scope.subshell() if in_background else scope, stdin)
                )
        if len(outputs) == 1:
            return outputs[0]
        origin = 0
        for output in outputs:
            origin |= output.origin
        return Stream(origin)

    def subshell(self, node: "Node", scope: Scope, stdin: Stream) -> Stream:
        return self.sequence(node, scope.subshell(), stdin)

    def branch(self, node: "Node", scope: Scope, stdin: Stream) -> Stream:
        before = scope.subshell()
        output = self.sequence(node, scope, stdin)
        scope.doubt_changes(before)
        return output

    def repeated(self, node: "Node", scope: Scope, stdin: Stream) -> Stream:
        """A loop or function, whose next run starts from the state that this one left."""
        if node.type == "function_definition":  # It runs later, when any variable may differ.
            scope.variables = {
                name: value if name == "HOME" else value._replace(is_known=False)
                for name, value in scope.variables.items()
            }
        before = scope.subshell()
        output = self.branch(node, scope, stdin)
        if any(v.is_known and scope.variables[name] != v for name, v in before.variables.items()):
            self.branch(node, scope, stdin)
        return output

    def for_loop(self, node: "Node", scope: Scope, stdin: Stream) -> Stream:
        reader = self._reader(scope, stdin)
        reader.words.append(Word("in"))
        if values := node.children_by_field_name("value"):
            reader.read(values[0].start_byte, values[-1].end_byte)
        origin = 0
        for value in reader.words[1:]:
            origin |= value.origin
            if value.is_known and not value.text.isdigit():
                note_file(value, "unknown", scope)
        if variable := node.child_by_field_name("variable"):
            forget(self._text(variable), scope, origin)
        body = node.child_by_field_name("body")
        return self.repeated(body, scope, stdin) if body else stdin

    def chain(self, node: "Node", scope: Scope, stdin: Stream) -> Stream:
        steps = _flatten(node)
        certain = None  # The state after the first pipeline, the only one sure to run.
        output, origin = stdin, 0
        for index, step in enumerate(steps, 1):
            is_piped = step.operator in ("|", "|&")
            if step.operator in ("&&", "||"):
                certain = certain or scope.subshell()
                if step.operator == "||":
                    scope.doubt_changes(certain)
            feeds_pipe = index < len(steps) and steps[index].operator in ("|", "|&")
            source = Stream(output.origin, output.content, True) if is_piped else stdin
            output = self._step(step, scope.subshell() if is_piped or feeds_pipe else scope, source)
            origin |= output.origin
        if certain is None:
            return output
        scope.doubt_changes(certain)
        return Stream(origin)

    def simple(self, node: "Node", scope: Scope, stdin: Stream) -> Stream:
        return self._step(_Step("", node, []), scope, stdin)

    def word(self, node: "Node", scope: Scope, stdin: Stream) -> Stream:
        """A word outside any command, as in a test or a `case`: only its substitutions run."""
        self._reader(scope, stdin).read_document(node.start_byte, node.end_byte)
        if value := scope.variables.get(self._text(node)):  # Arithmetic may assign to it: `i++`.
            scope.assign(self._text(node), value._replace(is_known=False))
        return Stream()

    def comment(self, node: "Node", scope: Scope, stdin: Stream) -> Stream:
        before = self._script[max(node.start_byte - 3, 0) : node.start_byte].removesuffix("\\\n")
        if before[-1:] not in " \t\n;&|()":  # To the shell, this `#` continues a word.
            scope.findings.is_opaque = True
        return Stream()

    def _step(self, step: _Step, scope: Scope, stdin: Stream) -> Stream:
        scope.findings.spend(4)
        reader = self._reader(scope, stdin)
        node = step.node
        if node is not None and node.type not in _SIMPLE:
            self._read(step.redirects, reader, scope)
            return self.visit(node, scope, apply_redirects(reader.redirects, scope, stdin))
        if node is not None and "=(" in self._text(node) and self._arrays(node, scope, stdin):
            return Stream()
        self._read([node, *step.redirects] if node else step.redirects, reader, scope)
        return run_simple_command(reader, scope, stdin)

    def _arrays(self, node: "Node", scope: Scope, stdin: Stream) -> bool:
        """Handle a statement that assigns arrays, whose values are not tracked."""
        assignments = [node] if node.type == "variable_assignment" else node.named_children
        if node.type == "command" or not any(
            child.type == "array" for each in assignments for child in each.children
        ):
            return False
        origin = self.sequence(node, scope, stdin).origin
        for each in assignments:
            if name := each.child_by_field_name("name"):
                forget(self._text(name), scope, origin)
        return True

    def _read(self, nodes: "Sequence[Node]", reader: Reader, scope: Scope) -> None:
        # Neighbours are read as one span, in case the grammar cut a word in two.
        start = end = -1
        for node in nodes:
            is_document = node.type == "heredoc_redirect"
            if start >= 0 and (is_document or node.start_byte < end):
                reader.read(start, end)
                start = -1
            if is_document:
                reader.redirects.append(("<<<", self._document(node, reader, scope)))
            else:
                start, end = (node.start_byte if start < 0 else start), node.end_byte
        if start >= 0:
            reader.read(start, end)

    def _document(self, node: "Node", reader: Reader, scope: Scope) -> Word:
        parts = {child.type: child for child in node.children}
        opening, body, closing = (parts.get(f"heredoc_{p}") for p in ("start", "body", "end"))
        delimiter = _DELIMITER.fullmatch(self._text(opening)) if opening else None
        if not (delimiter and body and closing):
            scope.findings.is_opaque = True
            return Word("", is_known=False)
        # The grammar also accepts a closing line that is indented or has more text on it.
        name = delimiter[delimiter.lastindex or 0]
        line_start = self._script.rfind("\n", 0, closing.start_byte) + 1
        line = self._script[line_start : closing.end_byte + 1].rstrip("\n)")
        if (line.lstrip("\t") if "<<-" in parts else line) != name:
            scope.findings.is_opaque = True
        if delimiter[0] != name:
            return Word(self._text(body))
        return reader.read_document(body.start_byte, closing.start_byte)

    def _reader(self, scope: Scope, stdin: Stream) -> Reader:
        def substitute(offset: int) -> tuple[int, Stream] | None:
            node = self._root.named_descendant_for_byte_range(offset, offset + 2)
            if node is None or node.type not in _SUBSTITUTIONS:
                return None
            if self._script[node.start_byte : offset].strip():
                return None
            inner = scope if node.type == "arithmetic_expansion" else scope.nested()
            if inner is None:
                return node.end_byte, Stream()
            if self._script[offset] != ">":
                return node.end_byte, self.sequence(node, inner, stdin)
            # `>(…)` receives the output of the command that is still being read.
            downloads = any(
                word.text.rpartition("/")[2] in DOWNLOADERS for word in reader.words[:8]
            )
            piped = Stream(stdin.origin | (DOWNLOADED if downloads else 0), None, True)
            return node.end_byte, self.sequence(node, inner, piped)

        reader = Reader(self._script, scope, stdin, substitute)
        return reader

    def _text(self, node: "Node") -> str:
        return self._script[node.start_byte : node.end_byte]


_VISITORS: dict[str, Callable[[_Walker, "Node", Scope, Stream], Stream]] = {
    **dict.fromkeys(_SIMPLE, _Walker.simple),
    **dict.fromkeys(_WORDS, _Walker.word),
    **dict.fromkeys(("list", "pipeline", "redirected_statement", "negated_command"), _Walker.chain),
    **dict.fromkeys(("if_statement", "elif_clause", "else_clause", "case_item"), _Walker.branch),
    **dict.fromkeys(
        ("while_statement", "c_style_for_statement", "function_definition"), _Walker.repeated
    ),
    "for_statement": _Walker.for_loop,
    "subshell": _Walker.subshell,
    "variable_name": _Walker.word,
    "comment": _Walker.comment,
}
