import pytest

from handrail.content.masking import mask_field
from handrail.content.structured import edit_strings

VALUE = "Basic dGFtOlBsdW03"


@pytest.mark.parametrize(
    "arguments",
    [
        {"headers": [{"name": "Authorization", "value": VALUE}]},
        {"headers": [["Authorization", VALUE]]},
        {"headers": {"Cookie": VALUE}},
        {"credentials": {"first": VALUE}},
        {"db_pw": VALUE},
    ],
)
def test_a_credential_is_masked_however_its_name_is_attached(arguments):
    assert VALUE not in str(edit_strings(arguments, mask_field))


@pytest.mark.parametrize(
    "arguments",
    [
        {"headers": [{"name": "Accept", "value": "text/html"}]},
        {"columns": ["password", "created"]},
        {"favourite_cookie": "ginger"},
    ],
)
def test_ordinary_pairs_are_left_alone(arguments):
    assert edit_strings(arguments, mask_field) is arguments


def test_a_key_file_is_masked_when_it_comes_as_lines():
    line = "Uin3tv5RcIUNy2/z9EYFTLOA48XSnj1mWI1JI+PifCrXBothlEqyRwhekmqvbJiq"
    lines = ["-----BEGIN RSA PRIVATE KEY-----", line, "-----END RSA PRIVATE KEY-----", "after"]
    masked = edit_strings(lines, mask_field)
    assert line not in masked
    assert masked[-1] == "after"
