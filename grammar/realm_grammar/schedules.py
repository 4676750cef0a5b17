"""A cron line in a time zone, and the moments at which it ticks."""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from realm_grammar.spelling import nearest

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_FIELDS = "minute, hour, day, month and weekday, as in '0 7 * * 1-5'"


def ticks(cron: str, zone: str, after: float) -> Iterator[datetime]:
    """Yield the ticks that follow this Unix time, in the zone's own time."""
    from cronsim import CronSim

    for tick in CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(zone))):
        # Around a change of summer time, cronsim can give a moment twice, or one that has passed.
        if tick.timestamp() > after:
            after = tick.timestamp()
            yield tick


def sound_cron(written: str) -> str:
    from cronsim import CronSim, CronSimError

    cron = _NAMED.get(written.strip(), " ".join(written.split()))
    # Programs disagree on whether a sixth field is the second or the year.
    if len(cron.split()) != 5:
        raise ValueError(f"must have five fields: {_FIELDS}")
    try:
        first = next(CronSim(cron, datetime(2025, 1, 1, tzinfo=UTC)), None)
    except CronSimError as error:
        part = str(error).removeprefix("Bad ")
        raise ValueError(f"must have a possible {part}. Its fields are {_FIELDS}") from None
    if first is None:
        raise ValueError("must name a day that exists")
    return cron


def known_zone(name: str) -> str:
    # `localtime` is another zone on each machine.
    if name not in (zones := available_timezones() - {"localtime"}):
        cities = (zone for zone in sorted(zones) if zone.lower().endswith(f"/{name.lower()}"))
        example = next(cities, None) or nearest(name, zones) or "Europe/Oslo"
        raise ValueError(f"must name a time zone, such as {example}")
    return name
