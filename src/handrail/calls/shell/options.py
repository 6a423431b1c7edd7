"""Splits arguments into options and operands, as getopt does."""

from typing import NamedTuple

from .state import Word

_NO_VALUE = Word("")


def names(text: str) -> frozenset[str]:
    """A set written as words, which keeps the tables short."""
    return frozenset(text.split())


class Arguments(NamedTuple):
    options: list[tuple[str, Word]]
    operands: list[Word]

    def has(self, *wanted: str) -> bool:
        return any(name in wanted for name, _ in self.options)

    def values(self, *wanted: str) -> list[Word]:
        return [value for name, value in self.options if name in wanted]


def split_options(
    args: list[Word], valued: frozenset[str] = frozenset(), *, stop_at_operand: bool = False
) -> Arguments:
    """`valued` names the options that take a value. Clusters such as `-rf` are taken apart."""
    options: list[tuple[str, Word]] = []
    operands: list[Word] = []
    rest = iter(args)
    for word in rest:
        text = word.text
        if text == "--":
            operands += rest
        elif len(text) < 2 or text[0] != "-":
            operands.append(word)
            if stop_at_operand:
                operands += rest
        elif text in valued:
            options.append((text, next(rest, _NO_VALUE)))
        elif text[1] == "-":
            name, _, value = text.partition("=")
            options.append((name, word.with_text(value)))
        else:
            for index, letter in enumerate(text[1:], 2):
                if f"-{letter}" in valued:
                    attached = word.with_text(text[index:])
                    options.append(
                        (f"-{letter}", attached if attached.text else next(rest, attached))
                    )
                    break
                options.append((f"-{letter}", _NO_VALUE))
    return Arguments(options, operands)
