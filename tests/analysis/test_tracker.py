import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surveil.analysis.tracking.faces import FaceTracker
from surveil.core.detections import Detections
from surveil.core.results import Look, Sighting


def sighting(number, time_s, corners, size=(640, 480), side=40):
    boxes = np.array([(x, y, side, side) for x, y in corners], np.float32).reshape(-1, 4)
    found = Detections(boxes, np.full(len(boxes), 0.9, np.float32), np.zeros(len(boxes), np.float32), "face")
    return Sighting(number, time_s, *size, found, Look.SEARCHED)


def track(corners_at, times, **settings):
    tracker = FaceTracker("face", **settings)
    results = [r for n, t in enumerate(times) for r in tracker.update(sighting(n, t, corners_at(t)))]
    return results + tracker.finish()


def ids(results):
    return {int(track) for result in results for track in result.tracks}


def at_rate(fps, seconds):
    return [number / fps for number in range(round(seconds * fps))]


def walker(*hidden):
    return lambda t: [] if any(start <= t < end for start, end in hidden) else [(20 + 40 * t, 100)]


@pytest.mark.parametrize("fps", [1, 5, 10, 30, 60])
def test_a_one_frame_detection_is_never_confirmed_outside_a_time_lapse(fps):
    assert not ids(track(lambda t: [(50, 50)] * (t in (2, 6)), at_rate(fps, 10)))


@pytest.mark.parametrize("fps", [6, 8, 10, 15, 25, 30, 60])
def test_a_third_of_a_second_is_counted_from_its_first_frame(fps):
    present = [1.01 <= t < 1.01 + 1 / 3 for t in at_rate(fps, 3)]
    results = track(lambda t: [(50, 50)] * (1.01 <= t < 1.01 + 1 / 3), at_rate(fps, 3))
    assert [result.count for result in results] == present


def test_a_short_miss_is_filled_along_the_way():
    results = track(walker((1, 1.3)), at_rate(30, 3))
    assert ids(results) == {1}
    assert [r.detections.boxes[0, 0] for r in results] == pytest.approx([20 + 40 * r.time_s for r in results])


@pytest.mark.parametrize(("hidden_s", "expected"), [(1.5, {1}), (3, {1, 2})])
def test_an_id_lasts_through_hiding_but_not_an_absence(hidden_s, expected):
    results = track(walker((1, 1 + hidden_s)), at_rate(30, 6))
    assert ids(results) == expected
    assert not results[45].count


def test_an_id_lasts_through_dropped_frames():
    assert ids(track(walker(), [t for t in at_rate(30, 6) if t < 1 or round(t * 30) % 20 == 0])) == {1}


def test_two_who_cross_keep_their_ids():
    results = track(lambda t: [(100 + 80 * t, 100), (420 - 80 * t, 104)], at_rate(10, 4))
    assert [(r.tracks.tolist(), r.detections.boxes[:, 1].tolist()) for r in results] == [
        ([1, 2], [100, 104])
    ] * 40


def test_a_track_survives_a_change_of_size():
    tracker = FaceTracker("face", look_ahead_s=0)
    for number in range(10):
        scale = 1 if number < 5 else 3
        [result] = tracker.update(
            sighting(
                number, number / 10, [(300 * scale, 200 * scale)], (640 * scale, 480 * scale), 40 * scale
            )
        )
    assert result.tracks.tolist() == [1]


corners = st.tuples(st.integers(0, 200), st.integers(0, 60))


@given(st.lists(st.lists(corners, max_size=3), min_size=1, max_size=30), st.integers(0, 30))
def test_a_restored_tracker_goes_on_as_if_unbroken(frames, cut):
    def run(cut):
        tracker, results = FaceTracker("face"), []
        for number, frame in enumerate(frames):
            if number == cut:
                state, tracker = json.dumps(tracker.state()), FaceTracker("face")
                tracker.restore(json.loads(state))
            results += tracker.update(sighting(number, number / 10, frame))
        return [(r.frame, r.tracks.tolist(), r.detections.boxes.tolist()) for r in results + tracker.finish()]

    whole = run(None)
    assert run(cut) == whole
    assert [frame for frame, _, _ in whole] == list(range(len(frames)))
    assert all(len(set(tracks)) == len(tracks) for _, tracks, _ in whole)


@pytest.mark.parametrize(
    ("score", "speed", "counted"), [(0.7, 0, False), (0.7, 40, True), (0.9, 0, True), (0.5, 40, False)]
)
def test_what_never_moves_must_score_higher(score, speed, counted):
    tracker, results = FaceTracker("head", min_score=0.4, sure_score=0.8), []
    for number, time_s in enumerate(at_rate(10, 5)):
        seen = sighting(number, time_s, [(20 + speed * time_s, 100)])
        seen.detections.scores[:] = score
        results += tracker.update(seen)
    assert bool(ids(results)) == counted


@pytest.mark.parametrize("fps", [10, 0.2])
@pytest.mark.parametrize(("company", "counted"), [(0, 0), (1, 1), (12, 13)])
def test_a_doubtful_head_counts_only_in_a_full_room(company, counted, fps):
    tracker, results = FaceTracker("head", min_score=0.2, sure_score=0.97), []
    for number, time_s in enumerate(at_rate(fps, 10)):
        seen = sighting(number, time_s, [(45 * place, 100) for place in range(company + 1)])
        seen.detections.scores[:] = 0.75 if fps > 1 else 0.55, *[0.99] * company
        results += tracker.update(seen)
    assert len(ids(results + tracker.finish())) == counted
