from shop import total


def test_every_price_counts():
    assert total([2, 3]) == 5
