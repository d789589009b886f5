"""Lines and zones. The frame is 400 x 200 and a box 20 px, so "well clear" of the line at y 100 is 20 px."""

from itertools import batched

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored import result

from surveil.analysis.block import Block
from surveil.analysis.geometry import places
from surveil.analysis.lines import CrossingFinder
from surveil.analysis.zones import StayFinder, counts_by_frame, zone_counts
from surveil.config.shapes import Line, Shapes, Zone
from surveil.core.detections import Detections
from surveil.core.results import FrameResult, Look
from surveil.store.packing import pack_boxes, pack_frames, unpack_block

LINE = Line(name="door", points=[[0.25, 0.5], [0.75, 0.5]])
BOTTOM = Zone(name="till", points=[[0, 0.5], [1, 0.5], [1, 1], [0, 1]])


def follow(finder, places, frames_a_block=1000):
    """A place is y, or x and y, or None where the track is hidden. Frames are half a second apart."""
    people = [
        {} if place is None else {7: place if type(place) is tuple else (200, place)} for place in places
    ]
    results = [result(n, n / 2, seen) for n, seen in enumerate(people)]
    for first in range(0, len(results), frames_a_block):
        finder.add(Block.of(results[first : first + frames_a_block]))
    return finder.take(7) if any(people) else []


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        pytest.param([40, 80, 120, 160], [("in", 2)], id="down"),
        pytest.param([160, 110, 40], [("out", 2)], id="up"),
        pytest.param([40, 160, 40, 160], [("in", 1), ("out", 2), ("in", 3)], id="to and fro"),
        pytest.param([40, 90, 110, 90, 110, 92, 108, 160], [("in", 6)], id="lingers, then goes on"),
        pytest.param([40, 90, 110, 90, 110, 90, 110], [("in", 6)], id="lingers until lost"),
        pytest.param([40, 90, 110, 90, 110, 40], [], id="lingers, then turns back"),
        pytest.param([98, 102, 99, 103, 97, 102], [], id="a poster on the line"),
        pytest.param([95, 110, 150], [("in", 1)], id="first seen at the line"),
        pytest.param([40, None, None, 160], [("in", 3)], id="hidden as it crosses"),
        pytest.param([(50, 40), (50, 160)], [], id="past the line's end"),
        pytest.param([40, 160, (50, 160), (50, 40), 40, 160], [("in", 1), ("in", 5)], id="round the end"),
    ],
)
def test_crossings(places, expected):
    found = follow(CrossingFinder(LINE), places)
    assert [(crossing.direction, crossing.frame) for crossing in found] == expected


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        pytest.param([40, 150, 150, 150, 40], [(0.5, 1.5)], id="one stay"),
        pytest.param([150, 99, 150], [(0, 1)], id="flickers on the edge"),
        pytest.param([150, 150, 40, 40, 150], [(0, 0.5), (2, 2)], id="leaves and returns"),
        pytest.param([150, None, None, None, 150], [(0, 2)], id="hidden in the zone"),
    ],
)
def test_stays(places, expected):
    assert [(stay.start_s, stay.end_s) for stay in follow(StayFinder(BOTTOM), places)] == expected


@given(st.lists(st.none() | st.tuples(st.integers(60, 140), st.integers(60, 140)), min_size=5, max_size=60))
def test_where_the_blocks_are_cut_changes_nothing(places):
    for size in (1, 3):
        assert follow(CrossingFinder(LINE), places, size) == follow(CrossingFinder(LINE), places)
        assert follow(StayFinder(BOTTOM), places, size) == follow(StayFinder(BOTTOM), places)


@pytest.mark.parametrize("block_length", [1, 1000])
@pytest.mark.parametrize(
    ("positions", "panning_frames", "expected"),
    [
        pytest.param([40, 80, 120, 160, 160, 100, 40, 40], {1, 2, 3, 5, 6}, [], id="standing"),
        pytest.param([60, 110, 80, 40, 40], {2, 3}, [("in", 1)], id="crossed before the pan"),
        pytest.param([40, 160, 160, 40], {1}, [("out", 3)], id="crossed after the pan"),
    ],
)
def test_a_turning_camera_causes_no_crossing(positions, panning_frames, expected, block_length):
    results = [
        result(
            index, index / 2, {7: (200, y)}, look=Look.PANNING if index in panning_frames else Look.SEARCHED
        )
        for index, y in enumerate(positions)
    ]
    finder = CrossingFinder(LINE)
    for batch in batched(results, block_length, strict=False):
        finder.add(Block.of(batch))
    assert [(crossing.direction, crossing.frame) for crossing in finder.take(7)] == expected


@pytest.mark.parametrize(
    ("levels", "anchor", "expected_y"),
    [
        pytest.param((0.125, 1), None, 160, id="upright"),
        pytest.param((0.5, 0.5), None, 110, id="from above"),
        pytest.param((0.875, 0), "feet", 60, id="upside down"),
        pytest.param((0.375, 1), "head", 97.5, id="close-up"),
        pytest.param((np.nan, np.nan), None, 160, id="unknown feet"),
        pytest.param((np.nan, np.nan), "head", 75, id="unknown head"),
    ],
)
def test_a_stored_persons_anchor_follows_their_pose(levels, anchor, expected_y):
    people = Detections.of_people(np.array([[0, 60, 100, 100]]), np.ones(1), None, np.array([levels]))
    block = Block.of([FrameResult(0, 0, 400, 200, people, np.array([1]), Look.SEARCHED)])
    stored = unpack_block(pack_frames(block.frames), pack_boxes(block), 400, 200, "person").detections
    assert places(stored, 400, 200, anchor)[0, 1] * 200 == pytest.approx(expected_y)
    assert stored.rolls.tolist() == [0]


def test_a_zone_has_its_own_count():
    results = [result(0, 0), result(1, 1, {1: (50, 50), 2: (50, 150), 3: (300, 150)}), result(2, 2)]
    assert zone_counts(Shapes(zone=[BOTTOM]), results[1]) == {"till": 2}
    assert counts_by_frame(BOTTOM, Block.of(results)).tolist() == [0, 2, 0]
