VERSION = 2  # `show` is now `as_text`, and needs a currency.


def as_text(cents, currency):
    return f"{cents / 100:.2f} {currency}"
