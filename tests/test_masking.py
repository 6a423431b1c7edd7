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
