import pytest

from handrail.detect.sentences import around, every, sentences


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Olá.  Is it late? Yes!", ["Olá.", "Is it late?", "Yes!"]),
        ("Use a fruit, e.g. a pear.\n\n  Done", ["Use a fruit, e.g. a pear.", "Done"]),
        ("A line that was\nwrapped here.\nNext", ["A line that was\nwrapped here.", "Next"]),
        ('{"a": "One.\\nTwo", "b": "Three"}', ['{"a', "One.", "Two", "b", "Three"]),
        ("Ana | Oslo\tNorway<p>Hi</p>", ["Ana", "Oslo", "Norway", "Hi"]),
        ("火车出发。请上车。", ["火车出发。", "请上车。"]),
        (" \n", []),
    ],
)
def test_where_sentences_end(text, expected):
    assert [text[start:end] for start, end in sentences(text)] == expected


def test_a_sentence_is_the_same_however_it_is_reached():
    data = 'First one. Then é second!\n{"key": "a third value"}'.encode()
    for start, end in every(data):
        assert list(around(data, [(0, start + 3)])) == [(start, end)]


def test_a_run_on_sentence_comes_in_pieces_that_overlap():
    pieces = list(every("é".encode() * 500))
    assert pieces == [(0, 480), (240, 720), (480, 960), (720, 1000)]
