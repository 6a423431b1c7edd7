"""Tables that are lists of lists."""

import json

import pytest
from detect.test_tables import HEADER, people

from handrail import Guard
from handrail.content.masking import mask
from handrail.content.structured import Strings, edit_json

ROWS = list(people(20))
SHAPES = {
    "header row": [HEADER, *ROWS],
    "in a field": {"range": "A1:G21", "values": [HEADER, *ROWS]},
    "columns apart": {"rows": ROWS, "columns": HEADER},
    "integers": [tuple(HEADER), *((*row[:3], *map(int, row[3:])) for row in ROWS)],
}


def mask_field(text, label):
    return mask({label: text})[label]


def check(shown):
    for row in ROWS:
        assert [cell in shown for cell in (row[0], *row[3:])] == [True, False, True, False, False]


@pytest.mark.parametrize("table", SHAPES.values(), ids=SHAPES)
def test_a_heading_covers_its_column_and_no_other(table):
    check(json.dumps(mask(table)))
    check(json.dumps(json.loads(edit_json(json.dumps(table, indent=1), mask_field))))


@pytest.mark.parametrize("table", SHAPES.values(), ids=SHAPES)
def test_a_model_is_not_sent_the_columns(provider, table):
    from openai import OpenAI

    client = Guard().wrap(OpenAI(base_url=provider.url, api_key="test"))
    result = {"role": "tool", "tool_call_id": "call_1", "content": json.dumps(table)}
    client.chat.completions.create(model="gpt-4.1-mini", messages=[result])
    check(provider.everything)


def test_ragged_rows_and_pairs_keep_their_shape_and_labels():
    table = [["phone", "note"], [], None, "total", ["Cookie", "a=b"], [1, 2, "x"]]
    strings = Strings(table)
    seen = {segment.text: segment.label for segment in strings.segments}
    assert strings.replaced(segment.text for segment in strings.segments) is table
    assert (seen["a=b"], seen["x"], seen["total"]) == ("Cookie", "", "")
