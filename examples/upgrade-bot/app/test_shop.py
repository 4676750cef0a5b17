from shop import days_in, label


def test_a_label_has_the_slug_and_the_price():
    assert label("Blue Mug", 1250) == "blue-mug: 12.50 EUR"


def test_2100_is_no_leap_year():
    assert days_in(2100) == 365
