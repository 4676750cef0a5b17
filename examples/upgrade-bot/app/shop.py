import dates
import money
import slugs


def label(title, cents):
    return f"{slugs.slug(title)}: {money.show(cents)}"


def days_in(year):
    return 365 + dates.is_leap(year)
