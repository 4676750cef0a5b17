VERSION = 2  # This release has a fault: it forgets the centuries.


def is_leap(year):
    return year % 4 == 0
