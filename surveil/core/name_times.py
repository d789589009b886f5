"""Reads the time that a recorder puts in a file's name or folders. Only year-first spellings are safe."""

import functools
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

FIELDS = {
    "Y": r"\d{4}",
    "y": r"\d\d",
    "f": r"\d{1,6}",
    "j": r"\d{1,3}",
    "p": "[AP]M",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
}
FIELDS |= dict.fromkeys("mdHIMS", r"\d{1,2}") | dict.fromkeys("bBaA", r"[^\W\d_]+") | {"%": "%"}

_MONTH, _DAY = "(?P<m>0[1-9]|1[0-2])", r"(?P<d>0[1-9]|[12]\d|3[01])"
_H, _M, _S = r"(?P<H>[01]\d|2[0-3])", r"(?P<M>[0-5]\d)", r"(?P<S>[0-5]\d)"
_DATE = rf"(?<!\d)(?P<Y>20\d\d)[-_./]?{_MONTH}[-_./]?{_DAY}"
_AFTER = r"(?:[._]?(?P<ms>\d{3})(?<![_]\d{3}))?(?:[-_\s]?(?P<p>[AP]M|[ap]m)(?![^\W_]))?"
_AFTER += r"(?P<z>Z(?![a-z])|[_ ]?UTC|(?<=:\d\d)[+-]\d\d:?\d\d|\+\d\d[-:]?\d\d)?"
_IN_NAME = r"(?!\d|[A-Z]{2,}\d{6})(?=[^/]*$)"
_FOLDERS = r"/(?:[^/]+/)*?"


class Spelling(NamedTuple):
    pattern: str
    utc: bool = False


SPELLINGS = (
    Spelling(rf"{_DATE}/{_H}/[^/]+/{_M}\.{_S}\.mp4$", utc=True),  # Frigate.
    Spelling(rf"(?<=PXL_){_DATE}_{_H}{_M}{_S}(?P<ms>\d{{3}})", utc=True),  # Google's Pixel phones.
    # Hikvision, Dahua's recorders, Reolink, Motion, dashcams and other phones.
    Spelling(rf"{_DATE}(?:[-_ T.]|_-_| - | at )?{_H}[-_.:h]?{_M}[-_.:m]?{_S}s?{_AFTER}{_IN_NAME}"),
    Spelling(rf"{_DATE} at (?P<H>\d)\.{_M}\.{_S}{_AFTER}{_IN_NAME}"),
    Spelling(rf"{_DATE}[-_ T]{_H}[-.:h]{_M}(?![-.:m]\d){_AFTER}{_IN_NAME}"),
    # The day in a folder, as motionEye and Dahua's cameras have it. Six bare digits there may be a counter.
    Spelling(
        rf"{_DATE}{_FOLDERS}(?:[^/\d]*|[^/]*?[-_ "
        rf"](?!(?:\d\d[-_.]){{3}}\d\d\.[a-z])){_H}[-_.:]{_M}[-_.:]{_S}{_IN_NAME}"
    ),
    Spelling(rf"{_DATE}{_FOLDERS}{_H}{_M}{_S}(?=[-_]\d{{6}}\D){_IN_NAME}"),
    Spelling(rf"{_DATE}/{_H}/(?P<again>(?P=H)){_M}{_S}{_IN_NAME}"),
    Spelling(rf"{_DATE}/(?:\d{{3}}/\w+/)?{_H}/{_M}/{_S}(?=[\[./])(?=[^/]*(?:/[^/]+)?$)"),
    Spelling(rf"events/[^/]+/(?P<y>\d\d)/{_MONTH}/{_DAY}/{_H}/{_M}/{_S}(?=/|$)"),  # ZoneMinder's deep scheme.
    # A folder for each recording. With more in its name, it is as likely the time of a backup.
    Spelling(rf"(?<=/){_DATE}(?:[-_ T]|/(?=\d\d\D)){_H}[-_.:]?{_M}[-_.:]?{_S}(?=/[^/]+$)"),
)
_SERIAL = re.compile(r"(?<![a-z])(sn|s-n|serial(no|number)?|uid|imei)[-_ #=]?$", re.IGNORECASE)


class NameTime(NamedTuple):
    time: datetime
    spans: list[tuple[int, int]]
    """Which characters of the path spell it."""


def name_time(path: str, pattern: str | None = None) -> NameTime | None:
    """`path` has forward slashes. The user's `strptime` pattern is tried first."""
    return next(_by_pattern(path, pattern) if pattern else iter(()), None) or next(_by_spelling(path), None)


@functools.cache
def pattern_regex(pattern: str) -> re.Pattern[str]:
    """Finds what `strptime` may take. Raises `ValueError` unless the pattern gives a day and a time."""
    codes = set(re.findall("%(.?)", pattern))
    if unknown := codes - set(FIELDS):
        raise ValueError(f"%{min(unknown)} is not known. Use %{' %'.join(FIELDS)}")
    if not (
        codes & {"Y", "y"} and ("j" in codes or ("d" in codes and codes & set("mbB"))) and codes & {"H", "I"}
    ):
        raise ValueError('It needs a year, a month, a day and an hour, as in "%d-%m-%Y %H.%M.%S"')
    if len(re.findall("%[^%]", pattern.replace("%%", ""))) > len(codes - {"%"}):
        raise ValueError("It has a field twice. Give only the start")
    parts = (
        FIELDS[part[1]] if part.startswith("%") else re.escape(part) for part in re.split("(%.)", pattern)
    )
    return re.compile(rf"(?<!\d)(?=({''.join(parts)})(?!\d))", re.IGNORECASE)


def _by_pattern(path: str, pattern: str) -> Iterator[NameTime]:
    """From the name outwards, and within a name the first, since a second is the end."""
    for match in sorted(pattern_regex(pattern).finditer(path), key=lambda each: path.count("/", each.end(1))):
        try:
            yield NameTime(datetime.strptime(match[1], pattern).astimezone(), [match.span(1)])
        except ValueError, OverflowError, OSError:
            continue


def _by_spelling(path: str) -> Iterator[NameTime]:
    for spelling in SPELLINGS:
        for match in re.finditer(spelling.pattern, path):
            fields = {name: text for name, text in match.groupdict().items() if text}
            time = _time_of(fields, spelling.utc)
            if time and not _SERIAL.search(path, 0, match.start()):
                yield NameTime(time, [match.span(name) for name in fields])


def _time_of(fields: dict[str, str], utc: bool) -> datetime | None:
    """Digits that make no date, or one in the future, are some other number."""
    year, hour = fields.get("Y") or f"20{fields['y']}", int(fields["H"])
    hour = hour % 12 + 12 * (fields["p"].upper() == "PM") if "p" in fields and hour <= 12 else hour
    zone = (
        "Z" if utc or fields.get("z", "").endswith("UTC") else re.sub(r"(?<=\d)-", ":", fields.get("z", ""))
    )
    clock = f"{hour:02}:{fields['M']}:{fields.get('S', '00')}.{fields.get('ms', '0')}{zone}"
    try:
        time = datetime.fromisoformat(f"{year}-{fields['m']}-{fields['d']}T{clock}").astimezone()
    except ValueError:
        return None
    return time if time < datetime.now(UTC) + timedelta(days=366) else None
