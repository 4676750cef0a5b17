VERSION = 2  # Several blanks give one dash.


def slug(title):
    return "-".join(title.lower().split())
