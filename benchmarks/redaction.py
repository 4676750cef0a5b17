"""CPU time of redaction with 100 secrets: on logs, on a short string and on hostile input.

Exits 1 if a log is redacted at under 20 MB/s, or time on hostile input is far from linear.
Usage: python benchmarks/redaction.py
"""

import json
import random
import string
import sys
import time
from collections.abc import Callable
from urllib.parse import quote

from realm_runtime.redaction import MASK, Redactor

LEAST_MB_PER_SECOND = 20
LOG_LINES = 40_000
LINES_PER_SECRET = 1_000
HOSTILE_REPEATS = (250_000, 1_000_000)
MOST_GROWTH = 2 * HOSTILE_REPEATS[1] / HOSTILE_REPEATS[0]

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


def logs_are_fast(redactor: Redactor) -> bool:
    speeds = []
    for line in (plain, access, json_line):
        text = log(line)
        if redactor.text(text).count(MASK) != LOG_LINES // LINES_PER_SECRET:
            sys.exit(f"{line.__name__}: not every secret was hidden")
        speeds.append(len(text.encode()) / 1e6 / seconds(redactor.text, text))
        print(f"{line.__name__} log: {speeds[-1]:.0f} MB/s")
    return min(speeds) >= LEAST_MB_PER_SECOND


def hostile_input_is_linear() -> bool:
    redactor = Redactor({}, SECRETS | {"RUN": "a" * 40, "SHORT": "plum-7341"})
    growths = []
    for unit in ("\\", "%", "%25", "&", "\x1b[", " ", "a", "plum-7341"):
        small, large = (seconds(redactor.text, unit * count, 1) for count in HOSTILE_REPEATS)
        growths.append(large / max(small, 0.01))
        print(f"{unit!r} a million times: {large:.2f} s, a quarter of that: {small:.2f} s")
    return max(growths) <= MOST_GROWTH


def main() -> int:
    building = seconds(lambda text: Redactor({}, SECRETS).text(text), "first use")
    print(f"building: {building * 1e3:.0f} ms")
    redactor = Redactor({}, SECRETS)
    short = seconds(lambda text: [redactor.text(text) for _ in range(10_000)], plain("")[:30])
    print(f"30 characters: {short * 100:.1f} µs")
    return 0 if all([logs_are_fast(redactor), hostile_input_is_linear()]) else 1


if __name__ == "__main__":
    sys.exit(main())
