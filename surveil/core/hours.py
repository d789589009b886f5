"""Weekly hours by the local clock, such as "mon-fri 09:00-18:00"."""

import functools
import re
import time
from bisect import bisect_right

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY_S, WEEK_S = 86400, 7 * 86400
CHANGE_S = 900  # The clocks change only at multiples of this.
_TIME = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_HOURS = re.compile(rf"([a-z][a-z, -]*?)? ?(?:{_TIME} ?- ?{_TIME})?")


class Hours:
    """Raises `ValueError` for a span that cannot be read. With no spans it is always open."""

    def __init__(self, spans: tuple[str, ...]) -> None:
        self._spans = [span for text in spans for span in _parse(text)]
        self._edges = sorted({edge % WEEK_S for span in self._spans for edge in span} | {WEEK_S})

    def at(self, unix_s: float) -> tuple[bool, float]:
        """Whether it is open, and the time until which that surely holds."""
        if not self._spans:
            return True, float("inf")
        local = time.localtime(whole := int(unix_s))
        second = local.tm_wday * DAY_S + local.tm_hour * 3600 + local.tm_min * 60 + local.tm_sec
        is_open = any(start <= each < end for start, end in self._spans for each in (second, second + WEEK_S))
        edge = self._edges[bisect_right(self._edges, second)]
        return is_open, whole + min(edge - second, CHANGE_S - whole % CHANGE_S)


@functools.cache
def _parse(text: str) -> list[tuple[int, int]]:
    """Seconds from Monday's start. A span belongs to the day on which it starts."""
    match = _HOURS.fullmatch(" ".join(text.lower().replace("\N{EN DASH}", "-").split()))
    if not match or not match[0]:
        raise ValueError(
            f'"{text}" cannot be read. Write hours as "mon-fri 09:00-18:00", "22:00-06:00" or "sat,sun"'
        )
    times = [int(part) for part in match.groups()[1:]] if match[2] else [0, 0, 24, 0]
    start, end = (3600 * hour + 60 * minute for hour, minute in (times[:2], times[2:]))
    if start == end:
        raise ValueError(f'"{text}" ends when it starts. For a whole day, write 00:00-24:00')
    end += DAY_S * (end < start)
    return [(day * DAY_S + start, day * DAY_S + end) for day in _days(match[1] or "mon-sun", text)]


def _days(words: str, text: str) -> list[int]:
    days = []
    for part in re.split(r"[, ]+", re.sub(" ?- ?", "-", words.replace("daily", "mon-sun")).strip(", ")):
        ends = [
            next((n for n, day in enumerate(DAYS) if len(word) > 2 and day.startswith(word)), -1)
            for word in part.split("-")
        ]
        if -1 in ends or len(ends) > 2:
            raise ValueError(
                f'"{part}" in "{text}" is not a day. Use mon, tue, wed, thu, fri, sat and sun, as '
                'in "mon-fri"'
            )
        days += [(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)]
    return days
