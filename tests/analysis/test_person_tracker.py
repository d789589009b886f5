"""The person tracker, on made-up searches five times a second."""

import json
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surveil.analysis.tracking.people import PersonTracker
from surveil.config.shapes import Shapes
from surveil.core.detections import Detections, Observations
from surveil.core.results import Look, Sighting

COLOURS = np.eye(4)


class Seen(NamedTuple):
    x: float
    y: float = 100
    score: float = 0.97
    colour: int = 0
    stirs: bool = False
    face: bool = False


def sighting(number, fps, seen, every=2, size=(640, 480)):
    if number % every:
        return Sighting(number, number / fps, *size, Detections.empty("person"), Look.INTERPOLATED)
    table = np.array(seen, float).reshape(-1, 6)
    found = np.column_stack([table[:, :2], np.full((len(seen), 2), (40, 100))])
    faces = np.column_stack([table[:, :2] + (10, 5), np.full((len(seen), 3), (16, 20, 12))])
    people = Detections.of_people(found, table[:, 2], np.where(table[:, 5:], faces, np.nan))
    cues = {"appearances": COLOURS[table[:, 3].astype(int)], "stirs": table[:, 4] > 0}
    return Sighting(number, number / fps, *size, Observations(**vars(people), **cues), Look.SEARCHED)


def tracker(shapes=None, **settings):
    return PersonTracker(0.5, 0.9, shapes or Shapes(), **settings)


def track(seen_at, seconds, fps=10, every=2, **settings):
    own, frames = tracker(**settings), range(round(seconds * fps) + 1)
    return [r for n in frames for r in own.update(sighting(n, fps, seen_at(n / fps), every))] + own.finish()


def ids(results):
    return [result.tracks.tolist() for result in results]


def walker(t, **more):
    return Seen(20 + 60 * t, **more)


def test_a_walker_is_boxed_between_searches_and_behind_a_pole():
    results = track(lambda t: [walker(t)] * (not 2 < t < 4), 6)
    assert ids(results) == [[1]] * 61
    assert [r.detections.boxes[0, 0] for r in results] == pytest.approx(
        [walker(n / 10).x for n in range(61)], abs=1
    )


@pytest.mark.parametrize("turning_back", [False, True])
def test_colours_settle_whether_two_who_meet_pass_or_turn_back(turning_back):
    def seen_at(t):
        apart = 40 * (3 - t if t < 3 or not turning_back else t - 3)
        return [Seen(300 - apart, colour=0), Seen(300 + apart, 104, colour=1)] if abs(t - 3) > 0.3 else []

    last = track(seen_at, 6)[-1]
    assert (last.tracks.tolist(), last.detections.boxes[:, 1].round().tolist()) == ([1, 2], [100, 104])


def test_weak_boxes_continue_a_track_but_start_none():
    assert ids(track(lambda t: [walker(t, score=0.97 if t < 1 else 0.2)], 8)) == [[1]] * 81
    assert not any(ids(track(lambda t: [walker(t, score=0.45)], 8)))


def test_someone_who_comes_in_where_another_went_out_is_new():
    results = track(lambda t: [Seen(480 + 60 * t)] if t <= 2 else [Seen(600 - 60 * (t - 3))] * (t >= 3), 5)
    assert (ids(results)[0], ids(results)[25], ids(results)[-1]) == ([1], [], [2])


def test_furniture_never_counts_though_its_score_is_sometimes_high():
    scores = np.random.default_rng(0).uniform(0.5, 0.93, 4000)
    assert not any(ids(track(lambda t: [Seen(300, score=scores[round(t * 5)])], 300)))


def test_a_passer_by_neither_wakes_furniture_nor_stays_on_it():
    def seen_at(t):
        passing = [Seen(60 * (t - 5), colour=1)] * (5 <= t <= 10.2)
        return passing + [Seen(300, score=0.8, stirs=9.5 < t < 10.5)] * (not 9.7 < t < 10.3)

    results = track(seen_at, 30)
    assert {track for own in ids(results) for track in own} == {1}
    assert not any(ids(results)[104:])


@pytest.mark.parametrize(
    "seen_at",
    [
        lambda t: [Seen(300)],
        lambda t: [Seen(300, score=0.8, stirs=t < 2)],
        lambda t: [Seen(min(20 + 60 * t, 200), score=0.97 if t < 4 else 0.3)],
    ],
    ids=["sure", "stirred once", "arrived"],
)
def test_someone_who_sits_still_for_an_hour_is_never_learnt_away(seen_at):
    assert ids(track(seen_at, 3600, fps=2, every=1)) == [[1]] * 7201


def test_what_counted_for_its_score_alone_holds_no_event_open():
    results = track(lambda t: [Seen(300, score=0.95 if t < 1 else 0.6)], 20)
    assert ids(results)[0] == [1] and not any(ids(results)[50:])


def test_boxes_stand_while_nothing_changes():
    own = tracker()
    results = [r for n in range(4) for r in own.update(sighting(n, 5, [Seen(300)], 1))]
    for n in range(4, 100):
        results += own.update(Sighting(n, n / 5, 640, 480, Detections.empty("person"), Look.CARRIED))
    assert ids(results + own.finish()) == [[1]] * 100


def test_a_face_moves_with_its_person():
    results = track(lambda t: [walker(t, face=t <= 1)], 2)
    assert results[5].detections.faces[0].tolist() == pytest.approx([60, 105, 16, 20, 12], abs=0.5)
    assert not results[15].detections.has_face.any()


def test_no_box_is_drawn_through_a_mask():
    shapes = Shapes(mask=[{"points": [[0.25, 0], [0.4, 0], [0.4, 1], [0.25, 1]]}])
    results = track(lambda t: [walker(t)] * (not 2 < t < 3.7), 5, shapes=shapes)
    assert (ids(results)[10], ids(results)[30], ids(results)[50]) == ([1], [], [1])


def test_a_camera_gets_each_result_with_its_search():
    own = tracker(look_ahead_s=0)
    assert [len(own.update(sighting(n, 10, [walker(n / 10)]))) for n in range(5)] == [1, 0, 2, 0, 2]


def test_a_track_survives_a_change_of_size():
    own = tracker()
    results = [
        r for n in range(10) for r in own.update(sighting(n, 5, [Seen(300)], 1, (640 + 16 * (n > 4), 480)))
    ]
    assert ids(results + own.finish()) == [[1]] * 10


people = st.builds(
    Seen,
    st.integers(0, 200),
    st.integers(0, 60),
    st.floats(0.2, 1),
    st.integers(0, 1),
    st.booleans(),
    st.booleans(),
)


@given(st.lists(st.lists(people, max_size=3), min_size=1, max_size=30), st.integers(0, 30))
def test_a_restored_tracker_goes_on_as_if_unbroken(frames, cut):
    def run(cut):
        own, results = tracker(), []
        for number, seen in enumerate(frames):
            if number == cut:
                state, own = json.dumps(own.state()), tracker()
                own.restore(json.loads(state))
            results += own.update(sighting(number, 4, seen))
        return [(r.frame, r.tracks.tolist(), r.detections.boxes.tolist()) for r in results + own.finish()]

    assert run(cut) == run(None)
    assert [frame for frame, _, _ in run(None)] == list(range(len(frames)))


@pytest.mark.parametrize("face", [False, True])
def test_a_face_vouches_for_someone_who_never_stirs(face):
    assert ids(track(lambda t: [Seen(100, score=0.85, face=face)], 5)) == [[1] * face] * 51


def test_nobody_is_drawn_across_a_long_gap():
    results = track(lambda t: [walker(t)] * (not 2 < t < 4.7), 6)
    assert [result.count for result in results[20:49]] == [1] + [0] * 27 + [1]


@pytest.mark.parametrize("look_ahead_s", [0, 3])
@pytest.mark.parametrize(("score", "counted"), [(0.97, True), (0.8, False)])
def test_one_sure_glimpse_is_not_nobody(score, counted, look_ahead_s):
    results = track(lambda t: [Seen(100, score=score)] * (t == 1), 3, look_ahead_s=look_ahead_s)
    assert any(ids(results)) == counted


def test_a_glimpse_of_someone_who_stays_is_no_second_person():
    results = track(lambda t: [Seen(100 if t == 1 else 400)] * (t >= 1), 3)
    assert {each for frame in ids(results) for each in frame} == {1}


@pytest.mark.parametrize(("columns", "counts"), [(slice(30, 40), {1}), (slice(0, 10), {0, 1})])
def test_a_glance_elsewhere_leaves_someone_standing_and_one_at_them_does_not(columns, counts):
    own, results, changed = tracker(look_ahead_s=0), [], np.zeros((30, 40), bool)
    changed[:, columns] = True
    for n in range(21):
        seen = sighting(n, 5, [] if n % 5 else [Seen(50)], every=1)
        results += own.update(seen._replace(glanced=changed if n % 5 else None))
    assert {result.count for result in results[5:]} == counts


def track_with_camera_shifts(people_at, shift_at, frame_count):
    """`shift_at` gives the view's horizontal shift in pixels before each frame, at five frames a second."""
    person_tracker, results, offset = tracker(), [], 0
    for index in range(frame_count):
        offset += shift_at(index)
        seen = sighting(index, 5, people_at(offset), every=1)
        results += person_tracker.update(seen._replace(camera_shift=(shift_at(index) / 640, 0)))
    return results + person_tracker.finish()


def test_a_track_follows_a_turning_camera_whose_frames_are_marked():
    results = track_with_camera_shifts(
        lambda offset: [Seen(50 + offset)], lambda index: 150 * (5 <= index < 8), 12
    )
    assert ids(results) == [[1]] * 12
    expected_x = [50] * 5 + [200, 350] + [500] * 5
    assert [result.detections.boxes[0, 0] for result in results] == pytest.approx(expected_x, abs=1)
    assert [result.frame for result in results if result.look == Look.PANNING] == [5, 6, 7]
    assert results[-1].motionless_tracks == {1}


def test_camera_shake_is_no_evidence_of_motion():
    results = track_with_camera_shifts(
        lambda offset: [Seen(300 + offset, score=0.85, stirs=True)], lambda index: 8 * (-1) ** index, 30
    )
    assert not any(ids(results)) and Look.PANNING not in [result.look for result in results]
