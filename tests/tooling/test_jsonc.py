import json

from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.tooling.jsonc import Document

KEYS = st.sampled_from(["a", "b", "//x", 'q"', "é,}"])
VALUES = st.recursive(
    KEYS | st.integers(0, 9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.dictionaries(KEYS, VALUES), KEYS, VALUES, st.sampled_from(["", " // c, }\n", "/* c */"]))
def test_an_edit_changes_one_value_and_loses_no_comment(data, key, value, comment):
    text = json.dumps(data, indent=1).replace("\n", f"{comment}\n")
    document = Document(text, "a.json")
    document.put([key], value)
    assert document.data == data | {key: value}
    for gone in list(document.data):
        rest = {name: item for name, item in document.data.items() if name != gone}
        document.remove([gone])
        assert document.data == rest
    assert document.text.count(" c") == text.count(" c")
    if not comment:
        assert json.loads(document.text) == {}
