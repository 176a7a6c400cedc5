"""Dates as people write them, with any time of day as it stood on the writer's clock."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache

ISO = "%Y-%m-%d"
_NUMERIC = ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y", "%Y/%m/%d")
_SPELLED = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y", "%d-%b-%y")
_TIME = re.compile(r"[ T]+(\d\d?):(\d\d)(?::\d\d(?:\.\d+)?)? ?([AP]M)?(?:Z| ?UTC| ?[+-]\d\d:?\d\d)?$", re.I)


def parse_date(cell: str, form: str) -> datetime | None:
    """The moment, to the minute, if the cell is written in this form for strptime or as in ISO 8601."""
    time = _TIME.search(cell)
    text = cell[: time.start()] if time else cell
    day = _day(text, ISO) or _day(text, form)
    if day is None or time is None:
        return day
    hour = int(time[1]) % 12 + 12 * (time[3].upper() == "PM") if time[3] else int(time[1])
    return day + timedelta(hours=hour, minutes=int(time[2]))


def fitting_forms(cells: Iterable[str]) -> list[str]:
    """The forms that read the most of the cells, if that is over half: one for each way of reading them."""
    days = list({_TIME.sub("", cell) for cell in cells})
    if 2 * sum(5 < len(day) < 20 and day[-1].isdigit() for day in days) <= len(days):
        return []
    readings: dict[tuple[datetime | None, ...], str] = {}
    for form in (ISO, *_NUMERIC, *_SPELLED):
        readings.setdefault(tuple(parse_date(day, form) for day in days), form)
    fewest = min(reading.count(None) for reading in readings)
    return [form for reading, form in readings.items() if reading.count(None) == fewest < len(days) / 2]


@lru_cache(1 << 16)
def _day(text: str, form: str) -> datetime | None:
    try:
        return datetime.strptime(text, form)
    except ValueError:
        return None
