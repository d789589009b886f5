"""How times are typed and shown."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

_NUMBER = r"\d+(?:\.\d+)?"
_ON_A_CLOCK = r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?"
_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_AMOUNT = rf"({_NUMBER}) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?) ?"


class Start(NamedTuple):
    """When a file says that it began, and where it says so."""

    time: datetime
    origin: str
    tag: datetime | None = None
    """Its `creation_time` as it stands."""


class Ambiguous(float):
    """An offset that was typed as a time of day might be, such as 18:00."""

    text = ""


def parse_offset(text: str) -> float:
    """Seconds, from `90`, `1:30`, `0:01:30.5`, `90s` or `1h30m`."""
    if match := re.fullmatch(r"(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d+)?)", text.strip()) or re.fullmatch(
        rf"(?=.)(?:({_NUMBER})h)?(?:({_NUMBER})m(?:in)?)?(?:({_NUMBER})s?)?(?<!h\d)(?<!h\d\d)", text.strip()
    ):
        hours, minutes, seconds = (float(part or 0) for part in match.groups())
        return 3600 * hours + 60 * minutes + seconds
    raise ValueError(f'"{text}" is not an offset. Write seconds (90), M:SS (1:30), H:MM:SS or 1h30m.')


def parse_shift(text: str) -> float:
    """Signed seconds, from `-1h`, `+2d3h`, `90` or `-0:30`. A century is the most."""
    sign, days, rest = re.fullmatch(r"([+-]?)(?:(\d{1,5})d)?(.*)", text.strip(), re.DOTALL).groups()  # type: ignore[union-attr]
    try:
        seconds = 86400 * int(days or 0) + (parse_offset(rest) if rest or not days else 0)
        if seconds < 100 * 365 * 86400:
            return -seconds if sign == "-" else seconds
    except ValueError:
        pass
    raise ValueError(f'"{text}" is not a shift. Write it as --shift=-1h, --shift=+2d3h or --shift=90s.')


def parse_time(text: str) -> datetime:
    """ISO 8601, local unless it names its offset from UTC; or `today`, `yesterday 18:00`, `2h ago`, `now`."""
    words = " ".join(text.lower().split())
    try:
        if match := re.fullmatch(rf"(today|yesterday)(?: (?:at )?{_ON_A_CLOCK})?", words):
            day = date.today() - timedelta(days=match[1] == "yesterday")
            hour, minute, second = (int(part or 0) for part in match.groups()[1:])
            return datetime.combine(day, time(hour, minute, second)).astimezone()
        if re.fullmatch(rf"(?:{_AMOUNT})+ago|now", words):
            seconds = sum(float(amount) * _UNITS_S[unit[0]] for amount, unit in re.findall(_AMOUNT, words))
            return (datetime.now().astimezone() - timedelta(seconds=seconds)).astimezone()
        return datetime.fromisoformat(text.strip()).astimezone()
    except ValueError, OverflowError, OSError:
        raise ValueError(f'"{text}" is not a time. Write it as "2026-03-01 14:30:00".') from None


def parse_moment(text: str) -> float | datetime:
    if re.fullmatch(f"{_ON_A_CLOCK}|24:00", text.strip()):
        offset = Ambiguous(parse_offset(text))
        offset.text = text.strip()
        return offset
    for parse in (parse_offset, parse_time):
        try:
            return parse(text)
        except ValueError:
            continue
    raise ValueError(
        f'"{text}" is neither an offset (90, 1h30m) nor a time ("2026-03-01 14:30", "yesterday '
        '18:00", "2h ago").'
    )


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def spoken(seconds: float) -> str:
    """A length of time as people say it: 45 s, 3 min 20 s, 2 h 5 min, 3 d 4 h."""
    left, parts = round(seconds), list[str]()
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        amount, left = divmod(left, size)
        parts += [f"{amount} {unit}" * bool(amount)] if amount or parts else []
    return " ".join(filter(None, parts[:2])) or f"{seconds:.1g} s"
