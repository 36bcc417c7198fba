import pytest
from venue.models import Invalid
from venue.money import format_amount, parse_amount, percent_of


def test_percent_rounds_halves_up():
    assert percent_of(925, 50) == 463
    assert percent_of(1001, 20) == 200


def test_format_amount():
    assert format_amount(5) == "0.05"
    assert format_amount(123450) == "1,234.50"


def test_parse_amount():
    assert parse_amount("48") == 4800
    assert parse_amount("12.75") == 1275


@pytest.mark.parametrize("text", ["", "ten", "-5"])
def test_parse_amount_refuses_other_text(text):
    with pytest.raises(Invalid):
        parse_amount(text)
