import pytest

from surveil.analysis.events import EventFinder
from surveil.config.settings import EventSettings


def events(counts, step_s=1.0, **settings):
    finder = EventFinder(EventSettings(**settings))
    changes = [event for n, count in enumerate(counts) for event in finder.update(n * step_s, int(count))]
    changes = [event for event in [*changes, *finder.end()] if event.ended or event.start_s == event.end_s]
    assert [(event.number, event.ended) for event in changes] == [
        (1 + n // 2, bool(n % 2)) for n in range(len(changes))
    ]
    return [(event.start_s, event.end_s, event.peak_count) for event in changes[1::2]]


@pytest.mark.parametrize(
    ("counts", "options", "expected"),
    [
        ("0000", {}, []),
        ("01310", {}, [(1, 3, 3)]),
        ("110011", {}, [(0, 1, 1), (4, 5, 1)]),
        ("1100110", {"step_s": 0.5}, [(0, 2.5, 1)]),
        ("110011", {"clear_s": 5}, [(0, 5, 1)]),
        ("1121111", {"max_s": 3}, [(0, 2, 2), (3, 5, 1), (6, 6, 1)]),
        ("11101", {"step_s": 10}, [(0, 20, 1), (40, 40, 1)]),
    ],
)
def test_events(counts, options, expected):
    assert events(counts, **options) == expected


def test_an_event_ends_as_soon_as_the_scene_has_been_clear_for_long_enough():
    finder = EventFinder(EventSettings())
    finder.update(0.3, 1)
    assert finder.update(2.299, 0) == ()
    assert finder.update(2.3, 0)[0].ended and finder.event is None
