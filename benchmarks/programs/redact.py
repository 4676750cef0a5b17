"""Times redaction with 100 secrets: on logs, a short string and hostile input.

Arguments: FEW MANY, which say how often each piece of hostile input is repeated.
"""

import json
import random
import string
import sys
import time
from collections.abc import Callable
from urllib.parse import quote

from benchmarks.checking import expect
from realm_runtime.redaction import MASK, Redactor

LOG_LINES = 40_000
LINES_PER_SECRET = 1_000
HOSTILE = ("\\", "%", "%25", "&", "\x1b[", " ", "a", "plum-7341")

rng = random.Random(1)
WORDS = ["request", "worker", "started", "failed", "cache", "user", "café", "retry", "the", "in"]
SECRETS = {
    f"SECRET_{n}": "".join(rng.choices(string.ascii_letters + string.digits + "-_/+", k=size))
    for n, size in enumerate(rng.choices(range(12, 65), k=100))
}


def plain(message: str) -> str:
    return f"2026-03-01T10:{rng.randrange(60):02}:07Z INFO [pool-{rng.randrange(9)}] {message}"


def access(message: str) -> str:
    return (
        f'10.0.{rng.randrange(256)}.7 - - [01/Mar/2026:10:15:07 +0000] "GET /search?'
        f'q={quote(message)}&page=2 HTTP/1.1" 200 {rng.randrange(9999)} '
        '"https://shop.example/" "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/140.0"'
    )


def json_line(message: str) -> str:
    body = json.dumps({"id": rng.getrandbits(40), "path": "/orders"})
    return json.dumps(
        {"time": "2026-03-01T10:15:07Z", "level": "info", "msg": message + "\n", "body": body}
    )


def log(line: Callable[[str], str]) -> str:
    messages = [" ".join(rng.choices(WORDS, k=8)) for _ in range(LOG_LINES)]
    for n in range(0, LOG_LINES, LINES_PER_SECRET):
        messages[n] += " " + rng.choice(list(SECRETS.values()))
    return "\n".join(map(line, messages))


def seconds(work: Callable[[str], object], text: str, tries: int = 3) -> float:
    times = []
    for _ in range(tries):
        started = time.process_time()
        work(text)
        times.append(time.process_time() - started)
    return min(times)


def measure(few: int, many: int) -> dict[str, float]:
    found = {"building": seconds(lambda text: Redactor({}, SECRETS).text(text), "first use")}
    redactor = Redactor({}, SECRETS)
    short = seconds(lambda text: [redactor.text(text) for _ in range(10_000)], plain("")[:30])
    found["short"] = short / 10_000
    for kind, line in (("plain", plain), ("access", access), ("json line", json_line)):
        text = log(line)
        expect(
            f"secrets hidden in the {kind} log",
            redactor.text(text).count(MASK),
            LOG_LINES // LINES_PER_SECRET,
        )
        found[f"log:{kind}"] = len(text.encode()) / seconds(redactor.text, text)
    redactor = Redactor({}, SECRETS | {"RUN": "a" * 40, "SHORT": "plum-7341"})
    for unit in HOSTILE:
        found[f"few:{unit!r}"] = seconds(redactor.text, unit * few, 1)
        found[f"many:{unit!r}"] = seconds(redactor.text, unit * many, 1)
    return found


if __name__ == "__main__":
    print(json.dumps(measure(int(sys.argv[1]), int(sys.argv[2]))))
