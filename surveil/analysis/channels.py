"""Tells which recorded files are one camera: those of one channel that do not overlap."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from surveil.config.shapes import Named
from surveil.core.name_times import name_time

MAX_OVERLAP_S = 5.0
TIME = "\0"  # Stands where a time was.
_ENDS = re.compile(
    rf"(?<={TIME})[-_~ ]+(?:20\d\d[-_.]?\d\d[-_.]?\d\d[-_ T]?)?\d\d[-_.:]?\d\d[-_.:]?\d\d(?:\d{{3}})?Z?(?!\d)"
)
_DATED_FOLDER = re.compile(
    r"(?<![^/])20\d\d([-_./]?)(0[1-9]|1[0-2])(\1[0-3]\d([-_/]?[0-2]\d(-\d\d-\d\d)?)?)?(?=/)"
)
_NOISE = re.compile(
    rf"20\d\d([-_.])[01]\d\1[0-3]\d|(?<=/)(\d+)/(?=\2-video$)|\[[\w@]{{1,5}}\]|DST(?={TIME})|(?<=/)(dav|jpg)(?=/)"
    rf"|(?<={TIME}_)[NEPM](?=[FR]$)"  # BlackVue's kind of recording, before the lens.
)
_LABEL = "".join(f"(?<!{word})(?<!{word}[-_ ])" for word in ("ch", "cam", "camera", "channel", "room"))
_COUNTER = re.compile(
    rf"{_LABEL}(?<![\d.])\d{{3,}}(?!\d|\.\d)|(?<![a-z\d])(?=[a-f]*\d)[a-f\d]{{5,}}(?![a-z\d])"
    r"|(?:(?<=part)|(?<=clip)|(?<=file)|(?<=seg)|(?<=segment)|(?<=video))[-_ ]?\d+|\(\d+\)",
    re.IGNORECASE,
)
_NAMED = re.compile(r"(?<![a-z])(?!part|clip|file|seg|video)[a-z]{3,}$", re.IGNORECASE)
_EVENT_NUMBER = re.compile(rf"^\d+-(?={TIME}|video$)")  # Motion's and ZoneMinder's.


class Channel(NamedTuple):
    """What is left of a path without its times: as folders and a name, without its counters and with them."""

    parts: tuple[str, ...]
    numbered: tuple[str, ...]

    @property
    def named(self) -> Named:
        return self.parts[-1], PurePath("/", *self.parts)


class Recording(NamedTuple):
    key: Hashable
    name: str
    channel: Channel
    start: float
    end: float


def channel_of(path: PurePath, pattern: str | None = None, suffix: str = "") -> Channel:
    """`pattern` is the config's `name_time`, and `suffix` tells a file's video tracks apart."""
    text, timed = path.as_posix(), name_time(path.as_posix(), pattern)
    text = text.removesuffix(path.suffix) if re.fullmatch(r"\.\d?[a-zA-Z]\w*|\.26\d", path.suffix) else text
    for start, end in sorted(timed.spans if timed else [], reverse=True):
        text = text[:start] + re.sub("[^/]+", TIME, text[start:end]) + text[end:]
    text = re.sub(rf"{TIME}(?:(?:[-_.:Thms ]| at )*{TIME})*s?", TIME, text)
    *folders, name = _NOISE.sub("", _DATED_FOLDER.sub("", _ENDS.sub("", text))).split("/")
    if timed and folders[-1] == f"{timed.time.hour:02}":
        folders.pop()
    before, *after = _EVENT_NUMBER.sub("", name).split(TIME, 1)
    bare = f"{before} {_without_counters(after[0], before)}" if after else _COUNTER.sub("", before)
    return Channel(_tidy([*folders, bare], suffix), _tidy([*folders, name], suffix))


def _without_counters(after: str, before: str) -> str:
    """What follows the time. A number before the time, or one that ends a word, is the camera's own."""
    if re.search(r"(?<!\d)\d{1,3}(_\d{1,3}){3}$", after):  # An IP address.
        return after
    if re.search(r"\d", before):
        after = re.sub(r"^[-_]\d\d?$", "", after)
    return _COUNTER.sub(lambda number: number[0] * bool(_NAMED.search(after, 0, number.start())), after)


def name_cameras(recordings: Sequence[Recording], taken: Collection[str] = ()) -> dict[Hashable, str]:
    """The camera of each, by its key. No camera gets a name that is `taken`."""
    channels = defaultdict(list)
    for recording in sorted(recordings, key=lambda each: (each.start, each.name)):
        channels[recording.channel.parts].append(recording)
    lanes = [lane for parts, members in channels.items() for lane in _cameras(parts, members)]
    tails = Counter(parts[first:] for parts in {parts for parts, _ in lanes} for first in range(len(parts)))
    names: dict[Hashable, str] = {}
    uses = Counter(taken)
    for parts, lane in lanes:
        own = (parts[-depth:] for depth in range(1, len(parts) + 1))
        name = next(
            ("/".join(tail) for tail in own if tails[tail] == 1 and "/".join(tail) not in taken),
            "/".join(parts),
        )
        if len({each.name for each in lane}) == 1 and not name_time(lane[0].name):
            name = lane[0].name
        uses[name] += 1
        names |= dict.fromkeys(
            (each.key for each in lane), f"{name} ({uses[name]})" if uses[name] > 1 else name
        )
    return names


def _cameras(
    parts: tuple[str, ...], members: list[Recording]
) -> Iterator[tuple[tuple[str, ...], list[Recording]]]:
    """Where a channel's files overlap, its counters may be the cameras' numbers."""
    numbered = defaultdict(list)
    for each in members:
        numbered[each.channel.numbered].append(each)
    if len(lanes := _lanes(members)) > 1 and len(numbered) <= 2 * len(lanes):
        yield from ((own, lane) for own, group in numbered.items() for lane in _lanes(group))
    else:
        yield from ((parts, lane) for lane in lanes)


def _lanes(members: list[Recording]) -> list[list[Recording]]:
    lanes: list[list[Recording]] = []
    for each in members:
        free = (lane for lane in lanes if not _overlap(lane[-1], each))
        if lane := min(free, key=lambda lane: abs(each.start - lane[-1].end), default=None):
            lane.append(each)
        else:
            lanes.append([each])
    return lanes


def _overlap(earlier: Recording, later: Recording) -> bool:
    shorter_s = min(earlier.end - earlier.start, later.end - later.start)
    return min(earlier.end, later.end) - later.start > min(MAX_OVERLAP_S, 0.75 * shorter_s)


def _tidy(parts: list[str], suffix: str) -> tuple[str, ...]:
    edge = f"[-_. {TIME}]"
    tidied = (re.sub(rf"{edge}{{2,}}|{TIME}", "_", part).strip(f"-_. {TIME}") for part in parts)
    *folders, name = [part for part in tidied if part] or ["camera"]
    return *folders, name + suffix
