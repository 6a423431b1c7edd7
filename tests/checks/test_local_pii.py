"""Contains PII: each entity, its lookalikes and its encodings."""

import base64

import pytest

from checks.test_local import build, run
from handrail.checks.local.pii import DEFAULT_ENTITIES


def b64(text):
    return base64.b64encode(text.encode()).decode()


# An entity, the label that the value needs if any, and the value.
VALUES = [
    ("CREDIT_CARD", "", "4111 1111 1111 1111"),
    ("EMAIL_ADDRESS", "", "ann.lee@example.com"),
    ("EMAIL_ADDRESS", "", "ａｎｎ\u200b＠example.com"),
    ("IBAN_CODE", "", "GB82 WEST 1234 5698 7654 32"),
    ("IP_ADDRESS", "", "203.0.113.45"),
    ("PHONE_NUMBER", "", "(212) 555-0148"),
    ("US_SSN", "", "123-45-6789"),
    ("URL", "", "https://example.com/ann"),
    ("URL", "", "example.org"),
    ("CRYPTO", "", "1111111111111111111114oLvT2"),
    ("CRYPTO", "wallet", "0x" + "1a2b" * 10),
    ("DATE_TIME", "", "1987-03-14 10:30:00"),
    ("DATE_TIME", "", "14/03/1987"),
    ("DATE_TIME", "", "March 14th, 1987"),
    ("DATE_TIME", "", "14 March 1987"),
    ("LOCATION", "", "12 Old Mill Road, Apt 4, Fairview, OR 97024"),
    ("LOCATION", "", "P.O. Box 77"),
    ("LOCATION", "", "Rua da Glória 12"),
    ("LOCATION", "", "8 rue des Lilas"),
    ("LOCATION", "", "Mühlenstraße 5"),
    ("MEDICAL_LICENSE", "DEA no.", "AB1234563"),
    ("CVV", '"cvv":', "123"),
    ("BIC_SWIFT", "SWIFT code:", "TESTDEB1XXX"),
    ("BIC_SWIFT", "", "DEUTDEFF"),
    ("US_BANK_NUMBER", "accountNumber =", "00123456789"),
    ("US_DRIVER_LICENSE", "Driver's license is", "D1234567"),
    ("US_ITIN", "", "912-70-1234"),
    ("US_PASSPORT", "Passport ID", "512345670"),
    ("UK_NHS", "NHS number", "9990000018"),
    ("UK_NINO", "", "AB 12 34 56 C"),
    ("UK_NINO", "National Insurance:", "AB123456C"),
    ("ES_NIF", "", "12345678Z"),
    ("ES_NIE", "", "X1234567L"),
    ("IT_FISCAL_CODE", "", "RSSMRA80A01H501U"),
    ("IT_DRIVER_LICENSE", "patente", "MI1234567A"),
    ("IT_VAT_CODE", "P.IVA", "12345670017"),
    ("IT_PASSPORT", "passaporto", "YA1234567"),
    ("IT_IDENTITY_CARD", "carta d'identità", "CA12345AB"),
    ("PL_PESEL", "PESEL", "90010112349"),
    ("SG_NRIC_FIN", "", "S1234567D"),
    ("SG_NRIC_FIN", "", "M1234567K"),
    ("SG_UEN", "UEN", "20991234X"),
    ("AU_ABN", "", "18 123 456 789"),
    ("AU_ACN", "ACN", "000 000 019"),
    ("AU_TFN", "tax file number", "123 456 782"),
    ("AU_MEDICARE", "Medicare card", "2123 45670 1"),
    ("IN_PAN", "PAN", "ABCPE1234F"),
    ("IN_AADHAAR", "Aadhaar", "2341 2341 2346"),
    ("IN_VEHICLE_REGISTRATION", "vehicle", "MH 12 AB 1234"),
    ("IN_VOTER", "voter ID", "ABC1234567"),
    ("IN_PASSPORT", "passport", "J1234567"),
    ("FI_PERSONAL_IDENTITY_CODE", "", "010190-123M"),
    ("KR_RRN", "", "900101-1234568"),
    ("KR_RRN", "주민등록번호", "210101-3999999"),
]


def test_the_table_covers_every_default_entity():
    assert {entity for entity, _, _ in VALUES} == set(DEFAULT_ENTITIES)
    assert len(DEFAULT_ENTITIES) == 40


@pytest.mark.parametrize(("entity", "label", "value"), VALUES)
def test_each_entity_is_masked(entity, label, value):
    result = run("Contains PII", f"Né: {label} {value}, thanks.")
    assert result.info["checked_text"] == f"Né: {label} <{entity}>, thanks."
    assert result.info["detected_entities"] == {entity: [value]}
    assert not result.tripwire_triggered
    if label:
        assert not run("Contains PII", f"Né: {value}, thanks.").info["pii_detected"]


HARMLESS = [
    "Edit main.py and read user.name in version 1.2.3.",
    "I lost my passport. Locker 512345670 has a copy.",
    "The passport cover is order 512345670.",
    "Japan ABCPE1234F, NHS number 9990000019, 12345678A, S1234567A",
    "The CVV has 100 uses. WELLNESS DEUTSCHE SWIFT MESSAGES",
    "May I have 3 Large Pizzas by the way?",
    '{"passport": null, "visits": 512345670}',
]


@pytest.mark.parametrize("text", HARMLESS)
def test_lookalikes_are_left_alone(text):
    assert run("Contains PII", text, detect_encoded_pii=True).info["checked_text"] == text


def test_blocking_trips_on_the_entities_asked_for():
    config = {"entities": ["CVV"], "block": True}
    assert run("Contains PII", "cvc 123", **config).tripwire_triggered
    assert not run("Contains PII", "ann@example.com", **config).tripwire_triggered
    assert not build("Contains PII", **config).masks
    assert build("Contains PII").masks


ENCODED = [
    ("", b64("ann.lee@example.com")),
    ("token=", b64("mail ann@example.com ???>>>").replace("/", "_").replace("+", "-")),
    ("/users/", b64("ann.le@example.com")),
    ("0x", b"ann.lee@example.com".hex()),
    ("?to=", "ann%40example.com"),
]


@pytest.mark.parametrize(("before", "encoded"), ENCODED)
def test_encoded_values(before, encoded):
    text, config = f"{before}{encoded}.", {"entities": ["EMAIL_ADDRESS"]}
    info = run("Contains PII", text, detect_encoded_pii=True, **config).info
    assert info["checked_text"] == f"{before}<EMAIL_ADDRESS_ENCODED>."
    assert info["detected_entities"] == {"EMAIL_ADDRESS": [encoded]}
    assert run("Contains PII", text, **config).info["pii_detected"] is ("%40" in encoded)


@pytest.mark.parametrize("size", [10_000, 10_001])
@pytest.mark.parametrize("before", ["", "https://example.com/?q="])
@pytest.mark.parametrize(
    "encode", [b64, lambda text: text.encode().hex(), lambda t: "%78" * len(t)]
)
def test_an_oversized_run_trips_and_fails(size, before, encode):
    result = run("Contains PII", before + encode("x" * size), detect_encoded_pii=True)
    outcome = result.tripwire_triggered, result.execution_failed, "error" in result.info
    assert outcome == (size > 10_000,) * 3
