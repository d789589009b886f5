"""Searching only what changed, and following what is known, must see what full searches see."""

import math
from itertools import pairwise

import numpy as np
import pytest
from standin import GREY, SquareSpec, paint

from surveil.analysis.tracking.faces import FaceTracker
from surveil.config.shapes import Shapes
from surveil.core.results import Look
from surveil.pipeline.flow import observe
from surveil.pipeline.planner import Method, Planner
from surveil.video.picture import Frame, Picture

FOLLOWER, FINDER = SquareSpec(), SquareSpec(paper=True)
either = pytest.mark.parametrize("spec", [FOLLOWER, FINDER], ids=["follower", "finder"])


def frames(image_at, seconds, fps=30):
    for number in range(round(seconds * fps)):
        yield Frame(number, number / fps, Picture.from_bgr(image_at(number / fps)))


def analyse(pool, spec, squares_at, seconds, fps=30, **settings):
    tracker, planner = FaceTracker(spec.kind), Planner(Method(spec, **settings))
    seen = observe(frames(lambda t: paint(squares_at(t)), seconds, fps), pool, planner)
    return [result for _, sighting in seen for result in tracker.update(sighting)] + tracker.finish()


def searches(image_at, seconds, segment_s=10, **settings):
    batches = Planner(Method(FOLLOWER, **settings), segment_s=segment_s).batches(
        frames(image_at, seconds, 10)
    )
    return [step.search for batch in batches for step in batch.steps if step.search is not None]


def boxes(results):
    return [sorted(result.detections.boxes.tolist()) for result in results]


SCENES = {
    "walking": lambda t: [(20 + 60 * t, 100, 32)] * (0.45 < t < 2.55),
    "brief": lambda t: [(100, 100, 32)] * (1.01 <= t < 1.01 + 1 / 3),
    "running": lambda t: [(10 + 450 * (t - 1.05), 100, 32)] * (1.05 < t < 1.65),
    "one stands, one passes": lambda t: [(200, 30, 24), (20 + 80 * t, 150, 40)],
    "one frame": lambda t: [(100, 100, 32)] * (t == 1.2),
}


@either
@pytest.mark.parametrize("scene", SCENES)
def test_shortcuts_see_what_exhaustive_sees(pool, spec, scene):
    quick = analyse(pool, spec, SCENES[scene], 3)
    for own, full in zip(
        boxes(quick), boxes(analyse(pool, spec, SCENES[scene], 3, exhaustive=True)), strict=True
    ):
        assert np.ravel(own) == pytest.approx(np.ravel(full), abs=1)
    counts = [0] * 90 if scene == "one frame" else [len(SCENES[scene](result.time_s)) for result in quick]
    assert [result.count for result in quick] == counts


@either
def test_someone_standing_still_is_never_lost_and_costs_little(pool, spec):
    results = analyse(pool, spec, lambda t: [(100, 100, 32)], 25, fps=10)
    assert [result.tracks.tolist() for result in results] == [[1]] * 250
    assert sum(result.look == Look.CARRIED for result in results) > 200


def test_looks_are_recorded(pool):
    looks = [result.look for result in analyse(pool, FOLLOWER, SCENES["walking"], 2)]
    assert looks[27:45] == ([Look.SEARCHED] + [Look.FOLLOWED, Look.INTERPOLATED] * 4) * 2
    assert {r.look for r in analyse(pool, FOLLOWER, SCENES["walking"], 1, exhaustive=True)} == {Look.SEARCHED}


def test_following_holds_what_a_search_misses(pool):
    results = analyse(pool, FOLLOWER, lambda t: [(20 + 40 * t, 100, 32, GREY if t > 1 else 250)], 4, fps=10)
    assert [result.tracks.tolist() for result in results] == [[1]] * 40


def test_a_mask_is_never_searched(pool):
    shapes = Shapes.model_validate({"mask": [{"points": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}]})
    for exhaustive in (False, True):
        planned = searches(lambda t: paint([(20 + 80 * t, 100, 32)]), 3, shapes=shapes, exhaustive=exhaustive)
        assert np.any(planned, axis=(0, 1)).tolist() == [True] * 10 + [False] * 10
    results = analyse(pool, FOLLOWER, lambda t: [(20 + 80 * t, 100, 32)], 3, fps=10, shapes=shapes)
    assert [result.count for result in results] == [1] * 16 + [0] * 14


def test_the_sweep_covers_a_still_noisy_scene_once_in_ten_seconds():
    noise = np.random.default_rng(0)
    planned = searches(lambda t: noise.normal(100, 3, (240, 320, 3)).astype(np.uint8), 11, segment_s=math.inf)
    assert (np.sum(planned[1:], axis=0) == 1).all()


def test_a_moving_camera_is_searched_in_full():
    view = np.kron(
        np.random.default_rng(0).integers(0, 140, (30, 80, 3), np.uint8), np.ones((8, 8, 1), np.uint8)
    )
    planned = searches(lambda t: view[:, int(40 * t) :][:, :320].copy(), 2)
    assert len(planned) > 5 and np.all(planned)


def test_a_light_switched_on_is_searched_once():
    planned = searches(lambda t: paint([], background=20 if t < 1.1 else 130), 3)
    assert sum(cells.all() for cells in planned[1:]) == 1


def test_a_change_too_slow_for_one_run_adds_up():
    planned = searches(lambda t: paint([(96, 192, 32, 60 + int(4 * t))]), 5)
    assert any(cells[13, 7] for cells in planned[1:])


def test_a_faint_face_in_the_dark_is_searched_for():
    planned = searches(lambda t: paint([(96, 192, 24, 22)] * (t > 0.1), background=12), 0.5)
    assert planned[1][12, 6]


def test_exposure_and_a_trembling_camera_cause_no_search():
    view = np.kron(np.random.default_rng(0).uniform(40, 180, (6, 9, 1)), np.ones((40, 40, 3)))
    shaken = searches(lambda t: (view[:, round(10 * t) % 2 :][:, :320] * (1 + t / 6)).astype(np.uint8), 1)
    assert len(shaken) == 1


@pytest.mark.parametrize("fps", [2, 5, 7.5, 8, 12, 14, 24, 25, 29.97, 60])
def test_no_third_of_a_second_goes_unsearched(fps):
    batches = list(Planner(Method(FOLLOWER)).batches(frames(lambda t: paint([], (32, 32)), 3, fps)))
    assert all(
        len(b.frames) == 1 or b.steps[-1].time_s - a.steps[-1].time_s < 1 / 3 for a, b in pairwise(batches)
    )


def test_noise_causes_few_searches_for_people_and_hides_nobody():
    random = np.random.default_rng(0)

    def image_at(t):
        grain = random.normal(0, 14, (240, 320, 1))
        return np.clip(paint([(100, 100, 32, 130)] * (5.1 <= t < 5.1 + 1 / 3)) + grain, 0, 255).astype(
            np.uint8
        )

    steps = [
        step
        for batch in Planner(Method(SquareSpec("people"))).batches(frames(image_at, 9))
        for step in batch.steps
    ]
    searched = [step.time_s for step in steps if step.search is not None]
    assert sum(step.changed is not None for step in steps) > 3 * len(searched)
    assert any(5.1 <= time_s < 5.1 + 1 / 3 for time_s in searched)


def test_people_are_searched_for_in_real_frames_and_often_enough():
    planner, picture = Planner(Method(SquareSpec("people"))), Picture.from_bgr(paint([], (32, 32)))
    given = (Frame(n, n / 25, picture, stand_in=n % 4 > 0 and planner.is_spare(n / 25)) for n in range(521))
    lasts = [batch.frames[-1] for batch in planner.batches(given)]
    assert not any(frame.stand_in for frame in lasts)
    assert max(later.time_s - frame.time_s for frame, later in pairwise(lasts)) < 1 / 3


def test_large_pictures_do_not_pile_up_or_cause_more_searches_for_people(monkeypatch):
    def planned():
        return list(Planner(Method(SquareSpec("people"))).batches(frames(lambda t: paint([]), 1)))

    small = planned()
    monkeypatch.setattr("surveil.pipeline.planner.MAX_BATCH_BYTES", 200_000)
    large = planned()
    assert [len(batch.frames) for batch in large] == [len(batch.frames) for batch in small]
    assert max(len({id(frame.picture) for frame in batch.frames}) for batch in large) == 2
    assert not any(batch.frames[-1].stand_in for batch in large)


def glances(image_at):
    batches = Planner(Method(SquareSpec("people"))).batches(frames(image_at, 3))
    return {round(b.steps[-1].time_s, 1): b.steps[-1].glanced for b in batches}


def test_people_get_a_full_search_each_second_and_glances_at_the_change_between():
    glanced = glances(lambda t: paint([(20 + 60 * t, 100, 32)]))
    assert [time_s for time_s, cells in glanced.items() if cells is None] == [0, 1, 2]
    assert glanced[1.4][7, 6:9].any() and glanced[1.4].mean() < 0.1


def test_a_glance_takes_in_a_faint_walker_in_the_dark():
    glanced = glances(lambda t: paint([(20 + 60 * t, 20, 32), (20 + 60 * t, 180, 32, 14)], background=11))
    assert all(glanced[time_s][11:14].any() for time_s in (1.4, 1.6, 1.8))


@pytest.mark.parametrize(("behind", "length", "pictures"), [(False, 3, 3), (True, 9, 2)])
def test_a_camera_that_is_behind_is_searched_less_often_and_holds_less(behind, length, pictures):
    planner = Planner(Method(SquareSpec("people")), 0.1, math.inf, lambda: behind)
    batches = list(planner.batches(frames(lambda t: paint([]), 2)))[1:-1]
    assert {(len(b.frames), len({frame.picture for frame in b.frames})) for b in batches} == {
        (length, pictures)
    }
