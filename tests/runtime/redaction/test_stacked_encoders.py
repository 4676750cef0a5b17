import base64
import html
import json
import random
import shlex
import string
import textwrap
from urllib.parse import quote, quote_plus

import yaml

from realm_runtime.redaction import MASK, Redactor

PIECES = [
    *string.ascii_letters,
    *string.digits,
    *string.punctuation,
    *" \t\n\x01\x1b\x7féß\xa0鍵🔑",
    *["\\n", "\\\\", "%41", "%25", "&amp;", "\\u0041", "\\x42"],
]
ESCAPERS = [
    json.dumps,
    lambda text: json.dumps(text, ensure_ascii=False),
    repr,
    ascii,
    lambda text: repr(text.encode())[1:],
    shlex.quote,
    html.escape,
    quote,
    quote_plus,
    lambda text: text.replace("'", "''"),
    lambda text: text.replace('"', '""'),
    lambda text: text.replace("$", "$$"),
    lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
]
FIRST_ONLY = [
    lambda text: yaml.dump(text, default_style='"', width=20),
    lambda text: textwrap.fill(base64.b64encode(text.encode()).decode(), 20),
    lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
    lambda text: text.encode().hex(),
]


def random_secret(rng):
    first, last = rng.choices(string.ascii_letters, k=2)
    return first + "".join(rng.choices(PIECES, k=rng.randint(14, 40))) + last


def test_a_random_secret_vanishes_under_up_to_three_encoders():
    rng = random.Random(8)
    for _ in range(2000):
        secret = random_secret(rng)
        encoders = [rng.choice(ESCAPERS + FIRST_ONLY), *rng.choices(ESCAPERS, k=rng.randint(0, 2))]
        printed = secret
        for encode in encoders:
            printed = encode(printed)
        redactor = Redactor({}, {"KEY": secret})
        hidden = redactor.text(f"before: {printed} :after")
        head, _, tail = hidden.partition(MASK)
        assert head.startswith("before: ") and tail.endswith(" :after"), (secret, printed)
        # Only the encoders' own quotes may be left.
        left = head.removeprefix("before: ") + tail.removesuffix(" :after")
        for filler in (
            "25",
            "%5Cn",
            "\\n",
            "%5C",
            "%22",
            "%27",
            "%0A",
            "%26",
            "%23",
            "%3B",
            "amp",
            "quot",
            "x27",
        ):
            left = left.replace(filler, "")
        assert not any(map(str.isalnum, left)), (secret, printed, hidden)
        assert redactor.text(hidden) == hidden


def test_a_short_secret_of_any_characters_vanishes_under_one_encoder():
    rng = random.Random(9)
    for _ in range(1000):
        secret = "".join(rng.choices("abXY12'\"\\$+ /é%&", k=rng.randint(4, 9)))
        printed = rng.choice(ESCAPERS)(secret)
        hidden = Redactor({}, {"KEY": secret}).text(f"before:{printed}:after")
        assert MASK in hidden, (secret, printed)
        assert hidden.startswith("before:") and hidden.endswith(":after")


def test_any_mix_of_escapes_masks_and_secrets_is_settled_by_one_redaction():
    rng = random.Random(10)
    pieces = [*"ab4\\%&;'\" é\ud800\udc80", "%A9", "%4", "\\u00e9", "\\x", "&#", "\x1b[m", MASK]
    for _ in range(1000):
        secrets = ["".join(rng.choices(pieces, k=rng.randint(4, 8))) for _ in range(3)]
        redactor = Redactor({}, dict(zip("ABC", secrets, strict=True)))
        hidden = redactor.text("".join(rng.choices(pieces + secrets, k=30)))
        assert redactor.text(hidden) == hidden, secrets
