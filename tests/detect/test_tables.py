import csv
import io
import json
import random

import pytest
from content.test_stream import SIZES, check_exact
from hypothesis import given, settings
from hypothesis import strategies as st
from provider import pieces

from handrail import Guard
from handrail.detect import detect_pii, is_luhn_valid

HEADER = ["id", "name", "address", "SSN", "order", "Phone Number", "cardNo"]


def people(count=200):
    rng = random.Random(1)
    for _ in range(count):
        # No brand has this prefix, so only the heading says that it is a card.
        stem = f"9{rng.randrange(10**14):014}"
        yield [
            str(rng.randrange(10**8, 6 * 10**8)),
            rng.choice(["Ana Souza", "Souza, Ana", "Zoë", ""]),
            rng.choice(["1 High St", 'The "Mill", Leeds', "Flat 2\n\nLeeds"]),
            f"4{rng.randrange(11, 99)}{rng.randrange(11, 99)}{rng.randrange(1000, 9999)}",
            str(rng.randrange(10**9, 10**10)),
            f"41555{rng.randrange(10**5):05}",
            next(stem + digit for digit in "0123456789" if is_luhn_valid(stem + digit)),
        ]


def as_csv(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def as_markdown(rows):
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "".join("| " + " | ".join(row).replace("\n", " ") + " |\n" for row in rows)


def as_listing(rows):
    lines = as_csv([[cell.replace("\n", " ") for cell in row] for row in rows]).splitlines()
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines, 1))


FORMS = {
    "csv": as_csv,
    "excel": lambda rows: "\ufeff" + as_csv(rows, delimiter=";", lineterminator="\r\n"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "blank lines": lambda rows: as_csv(rows, lineterminator="\n\n"),
    "old mac": lambda rows: as_csv(rows).replace("\n", "\r"),
    "in prose": lambda rows: f"By phone, or not\n{as_csv(rows)}\nThat is all, I think.\n",
    "in json": lambda rows: json.dumps({"id": 123456, "body": as_csv(rows, lineterminator="\r\n")}),
    "in a repr": lambda rows: repr({"id": 1, "body": as_csv(rows)}),
    "markdown": as_markdown,
    "listing": as_listing,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_heading_covers_its_whole_column_and_no_other(form):
    rows = list(people())
    text = FORMS[form]([HEADER, *rows])
    assert [(finding.category, finding.value) for finding in detect_pii(text)] == [
        pair
        for row in rows
        for pair in [("pii.ssn", row[3]), ("pii.phone", row[5]), ("pii.credit_card", row[6])]
    ]


@pytest.mark.parametrize("form", FORMS)
def test_a_table_streams_exactly(form):
    wide = [f"column {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    rows = [wide + HEADER, *(["x"] * len(wide) + row for row in people(12))]
    check_exact(FORMS[form](rows), [3, 7], "llm_request")


@pytest.mark.parametrize(
    ("heading", "is_found"),
    [
        *((h, True) for h in ["phone", "TEL", "home_phone_2", "Contact No.", "Телефон"]),
        *((h, False) for h in ["phone_id", "mobile users", "calls", "hotel", "timestamp"]),
    ],
)
def test_headings(heading, is_found):
    for text in f"{heading}\n" + "\n" * 60, f"name,{heading}\n" + "Ana,\n" * 20 + "Ana,":
        assert bool(detect_pii(text + "4155550132")) == is_found


def test_a_row_that_is_odd_costs_no_other():
    rows = [
        "Ana",
        "...",
        "Ana,mobile,",
        "x" * 200_000 + ",,",
        "Bo,,4155550132,extra",
        "Cy,,41555501",
    ]
    found = detect_pii("name,kind,phone\n" + "\n".join(rows))
    assert [finding.value for finding in found] == ["4155550132", "41555501"]


def test_text_after_a_table_is_not_part_of_it_and_flows_again():
    text = "name,phone\n" + "Ana,\n" * 20 + "\nNobody has one.\nTotal,4155550132\nThe end "
    assert not detect_pii(text)
    assert "".join(map(Guard(store="memory").stream("llm_request").feed, pieces(text))) == text


@pytest.mark.parametrize(
    "text",
    [
        '", ' + "word " * 25 + "phone, ssn\nssn\ntel, 4155550133, id\n4155550133, ssn, phone\n",
        "a | x | tel\n4155550132 | ssn\n\n4155550132 | 4155550133\n\nid | 460899847\n",
    ],
)
def test_the_end_of_a_line_or_a_row_is_no_header_to_a_stream(text):
    check_exact(text, [3], "llm_response")


PARTS = ["ssn", "phone", "id", "a b c", "460899847", "4155550132", "word " * 25, "é", '"', "\\"]
PARTS += [",", ",", ", ", " | ", "\t", "\n", "\n", "\n", "\r\n", "\\n"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PARTS), max_size=25), SIZES)
def test_parts_of_tables_stream_exactly(parts, sizes):
    check_exact("".join(parts), sizes, "llm_request")
