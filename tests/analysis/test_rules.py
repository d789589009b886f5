from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surveil.analysis.rules import RuleFinder
from surveil.config.loading import parse_config
from surveil.config.shapes import Rule
from surveil.core.hours import Hours
from surveil.errors import UsageError


def fired(steps, origin=0.0, interval_s=0.1, **keys):
    """`steps` are times, each with the count from then on."""
    finder = RuleFinder(Rule(name="r", **keys), 2.0, origin)
    found = [
        each for time_s, count in steps for each in finder.update(time_s, count, interval_s)
    ] + finder.finish()
    assert [each.ended for each in found] == [False, True] * (len(found) // 2)
    return [(round(each.start_s, 3), round(each.end_s, 3), each.peak_count) for each in found if each.ended]


@pytest.mark.parametrize(
    ("steps", "keys", "wanted"),
    [
        ([(0, 0), (1, 1), (2, 3), (5, 0), (9, 0)], {}, [(1, 5, 3)]),
        ([(0, 4), (30, 3), (30.1, 4), (70, 0), (99, 0)], {"at_least": 4, "for_s": 60}, [(60, 70, 4)]),
        ([(0, 4), (30, 3), (35, 4), (70, 0), (99, 0)], {"at_least": 4, "for_s": 60}, []),
        ([(0, 1), (5, 0), (20, 1), (25, 0), (50, 1), (80, 0)], {}, [(0, 5, 1), (60, 80, 1)]),
        ([(0, 1), (200, 1)], {}, [(0, 200, 1)]),
        ([(0, 1), (5, 0), (5.1, 1), (10, 0), (20, 1)], {"at_most": 0}, [(10, 20, 0)]),
        ([(0, 0), (5, None), (100, 0), (105, 1)], {"at_most": 0, "for_s": 10}, []),
        ([(0, 1), (5, None), (900, 1)], {"at_most": 0}, []),
    ],
)
def test_when_a_rule_fires(steps, keys, wanted):
    assert fired(steps, **keys) == wanted


def test_one_missed_frame_of_a_slow_camera_restarts_nothing():
    assert fired([(0, 1), (6, 0), (12, 1), (24, 1)], interval_s=6, for_s=20) == [(20, 24, 1)]


@given(
    st.lists(st.tuples(st.sampled_from([None, 0, 1, 2]), st.integers(1, 30)), min_size=1, max_size=20),
    st.sampled_from([{}, {"at_most": 0}, {"at_least": 2}]),
    st.sampled_from([0, 1.1, 3]),
    st.sampled_from([0, 4.1, 8]),
)
def test_every_frame_and_only_the_changes_give_the_same(spells, keys, for_s, cooldown_s):
    frames = list(enumerate(count for count, length in spells for _ in range(length)))
    changes = [(n, count) for n, count in frames if n in (0, len(frames) - 1) or count != frames[n - 1][1]]
    every, few = (
        fired([(n / 4, count) for n, count in own], for_s=for_s, cooldown_s=cooldown_s, **keys)
        for own in (frames, changes)
    )
    assert every == few


def test_a_line_rule_takes_its_direction_and_rests():
    finder = RuleFinder(Rule(name="r", line="door", direction="in", cooldown_s=10), 2.0)
    found = [
        each
        for crossing in [(1, "out"), (2, "in"), (3, "in"), (8, "in"), (13, "in")]
        for each in finder.cross(*crossing)
    ]
    assert [
        (each.start_s, each.end_s, each.peak_count) for each in found + finder.finish() if each.ended
    ] == [(2, 3, 2), (13, 13, 1)]


@pytest.mark.parametrize(("day", "hours"), [(21, 8), (28, 7)])
def test_hours_pass_midnight_and_follow_the_clocks(zone, day, hours):
    zone("Europe/Berlin")
    saturday = datetime(2026, 3, day).timestamp()
    assert fired([(0, 1), (3 * 86400, 1)], saturday, hours=["sat 22:00-06:00"]) == [
        (22 * 3600, (22 + hours) * 3600, 1)
    ]


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("fri-mon", "01000111"),
        ("Sat, Sunday 11:00-24:00", "00000011"),
        ("9:00 - 13:00", "01111111"),
        ("sun 22:00-13:00", "01000000"),
    ],
)
def test_spellings_of_hours(text, days):
    assert (
        "0"
        + "".join(
            str(int(Hours((text,)).at(datetime(2026, 3, 2 + day, 12).timestamp())[0])) for day in range(7)
        )
        == days
    )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"zone": "til"}, 'Did you mean "till"'),
        ({"line": "gate"}, "Use one of: door"),
        ({"line": "door", "direction": "up"}, "Use one of: in, out"),
        ({"line": "door", "for_s": 5}, "takes no for_s"),
        ({"notify": "phone"}, r"Add it as \[\[notify"),
        ({"hours": ["weekdays 9-5"]}, "Write hours as"),
        ({"hours": ["mo-fr 09:00-18:00"]}, "is not a day"),
        ({"at_least": 1, "at_most": 3}, "not both"),
    ],
)
def test_a_wrong_rule_is_refused_with_the_way_out(keys, words):
    shapes = {
        "zone": [{"name": "till", "points": [[0, 0], [1, 0], [1, 1]]}],
        "line": [{"name": "door", "points": [[0, 0], [1, 1]]}],
    }
    with pytest.raises(UsageError, match=words):
        parse_config(shapes | {"rule": [{"name": "r", **keys}]}, [])
