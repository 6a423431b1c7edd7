import pytest
from provider import Provider

from handrail import Guard, GuardError
from handrail.content import Segment, Vault, scan
from handrail.content.echoes import Echoes
from handrail.content.restoring import restore_answer
from handrail.content.rules import Rule
from handrail.detect import PiiDetector, SecretDetector

POLICY = {"content": {"pii": "redact", "secrets": "redact"}}
RULES = [Rule(id="hide", action="redact", detectors=[PiiDetector(), SecretDetector()])]
REQUEST = {"stage": "llm_request"}
FILLER = "When the parcel finally arrives at the depot some time next week just use"


@pytest.mark.parametrize("size", [1, 3, 7, 500])
@pytest.mark.parametrize(
    ("label", "value"),
    [
        ("My phone is ", "467 3395"),
        ("password=", "Plum7-Kettle9"),
        ("Authorization: Basic ", "YW5hOlBsdW03LUtldHRsZTk="),
    ],
)
def test_a_labelled_value_stays_hidden_where_it_recurs_bare(label, value, size):
    guard, text = Guard(POLICY), f"{label}{value} . {FILLER} {value} again, or {value}"
    whole = guard.scan(text).text
    assert value not in whole
    stream = guard.stream("llm_request")
    pieces = [stream.feed(text[at : at + size]) for at in range(0, len(text), size)]
    assert "".join(pieces) + stream.close() == whole


def test_a_password_is_hidden_in_other_messages_unless_it_is_a_plain_word():
    texts = ["login failed for Plum7-Kettle9", "postgres://app:Plum7-Kettle9@db/b"]
    assert "Plum7" not in str(scan(RULES, REQUEST, texts).texts)
    texts = ["postgres://app:postgres@db/b", "restart postgres"]
    assert scan(RULES, REQUEST, texts).texts[1] == "restart postgres"


@pytest.mark.parametrize(
    ("source", "first"), [("user", "[EMAIL_2]"), ("tool", "[EMAIL_2]"), ("assistant", "[EMAIL_1]")]
)
def test_only_the_model_may_repeat_a_placeholder_from_earlier_text(source, first):
    segments = [Segment("boss@corp.com", "system"), Segment("Say [EMAIL_1]", source)]
    assert scan(RULES, REQUEST, segments).texts == [first, "Say [EMAIL_1]"]


@pytest.mark.parametrize(
    ("text", "is_restored"),
    [
        ('handlers[0]("[IP_ADDRESS_1]")', True),
        ("Awww.[IP_ADDRESS_1]", True),
        ("http://[IP_ADDRESS_1]:8080/admin", True),
        ("http://[IP_ADDRESS_1]:x@other.example/", False),
        ("http://other.example//[IP_ADDRESS_1]", False),
    ],
)
def test_a_value_is_restored_unless_a_url_would_carry_it_away(text, is_restored):
    vault = Vault()
    vault.placeholder("pii.ip_address", "10.1.2.3")
    assert ("10.1.2.3" in restore_answer(text, vault, lambda host: False)) is is_restored


def test_a_read_is_refused_when_its_url_cannot_be_restored():
    guard = Guard()

    @guard.tool()
    def get_page(url: str) -> str:
        return url

    with guard.new_session():
        url = guard.scan("https://crm.example/u?email=ana@example.com").text
        with pytest.raises(GuardError, match="cannot be put back"):
            get_page(url.replace("crm", "other"))
        assert get_page(url) == "https://crm.example/u?email=ana@example.com"


def test_a_wrapped_client_hides_bare_copies_on_either_side_of_the_label():
    text = f"Plum7-Kettle9 and 467 3395. {FILLER} password=Plum7-Kettle9 and phone 467 3395"
    with Provider() as provider:
        client = Guard(POLICY).wrap(provider.client())
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
        sent = str(provider.received)
    assert sent.count("[PHONE_1]") == sent.count("[REDACTED_GENERIC_SECRET_1]") == 2


def test_a_copy_is_found_across_the_blocks_that_are_searched():
    echoes = Echoes({"Plum7-Kettle": "secret"})
    for gap in range(4080, 4100):
        assert [copy.start for copy in echoes.find(" " * gap + "Plum7-Kettle")] == [gap]


def test_values_made_to_overlap_without_end_are_refused():
    urls = " ".join(f"db://app:{'1a' * length}@host" for length in range(4, 100))
    with pytest.raises(GuardError, match="overlapping copies"):
        Guard(store="memory").scan(f"{urls} {'1a' * 50_000}")
