"""Tracks people between searches, and decides which tracks count."""

import math
from typing import Any

import numpy as np

from surveil.analysis.masks import masked
from surveil.analysis.tracking.association import match_tracks
from surveil.analysis.tracking.paths import BOX, FACE, LEVELS, SCORE, TIME, interpolate_path
from surveil.analysis.tracking.person import PersonTrack
from surveil.analysis.tracking.tracker import LIKELY, TIME_LAPSE_S, Held, Tracker
from surveil.config.shapes import Shapes
from surveil.core import boxes
from surveil.core.arrays import Array
from surveil.core.detections import Detections, Observations
from surveil.core.results import FrameResult, Look, Sighting

NO_PEOPLE = Detections.empty("person")
LOOK_AHEAD_S = 3.0
# How long a track outlives its last box: confirmed, leaving the frame, and unconfirmed.
OCCLUSION_TIMEOUT_S, LEAVING_TIMEOUT_S, TENTATIVE_TIMEOUT_S = 2.5, 0.25, 0.7
COASTING_S = 0.35  # Without look-ahead, a missed person's box is extrapolated for this long.
MAX_CLEAR_COVERAGE = 0.3  # The fraction of a box that another may cover while it is not occluded.

# A track is confirmed when its mean logit, with these terms added, reaches that of `sure_score`.
MOTION_EVIDENCE = 1.5  # For displacement, local motion, or a face in every search.
BREVITY_PENALTY = 2.0  # Divided by the number of searches.
SEARCH_INTERVAL_S = 0.2  # A search after a longer interval counts as that many more.
MAX_LOGIT = 5.0

# The camera is turning while its shifts, decaying with this time constant, exceed this part of the frame.
PAN_DECAY_S, MIN_PAN = 1.5, 0.04


class PersonTracker(Tracker[PersonTrack]):
    """Boxes from `min_score` start tracks. A track without motion needs `sure_score` to be confirmed."""

    unobserved = Look.INTERPOLATED

    def __init__(
        self, min_score: float, sure_score: float, shapes: Shapes, look_ahead_s: float = LOOK_AHEAD_S
    ) -> None:
        super().__init__(PersonTrack, min_score, max(sure_score, min_score), look_ahead_s)
        self.shapes, self._interval_s = shapes, 0.0
        self._observed_s = 0.0
        # The time of the last camera shift, and the decayed sum of shifts at that time.
        self._pan = [-math.inf, 0.0, 0.0]

    def state(self) -> dict[str, Any]:
        return super().state() | {"observed_s": self._observed_s, "pan": self._pan}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._observed_s, self._pan = state["observed_s"], state["pan"]

    def _observe(self, sighting: Sighting, interval_s: float) -> None:
        now, observed, self._interval_s = sighting.time_s, sighting.detections, interval_s
        self._follow_camera(sighting)
        self._observed_s = now
        if interval_s >= TIME_LAPSE_S:  # The first frame's boxes were weighed before the interval was known.
            for track in self._tracks:
                self._confirm_if_evident(track)
        if isinstance(observed, Observations) and len(observed):
            self._associate(observed, now)
        for track in (track for track in self._tracks if track.in_view and track.last_s < now):
            was_skipped = sighting.glanced is not None and track.is_outside(sighting.glanced)
            if was_skipped or not isinstance(observed, Observations):
                track.repeat_sample(now)
        if isinstance(observed, Observations):
            self._confirm_brief_visit(now)
        # A track that has ended stays until its last frames have been released.
        oldest_s = self._held[0].time_s
        self._tracks = [
            track
            for track in self._tracks
            if self._is_alive(track, now) or (track.id and track.last_s >= oldest_s)
        ]
        for track in self._tracks:
            track.discard_samples(oldest_s)
            track.in_view = track.last_s == now

    def _follow_camera(self, sighting: Sighting) -> None:
        """Move the tracks with the view, and note in each held frame how far the view has moved since."""
        if not any(sighting.camera_shift):
            return
        now, shift = sighting.time_s, np.multiply(sighting.camera_shift, (sighting.width, sighting.height))
        for track in self._tracks:
            track.translate(*shift.tolist())
        pan_s, *pan = self._pan
        pan = (np.multiply(pan, math.exp((pan_s - now) / PAN_DECAY_S)) + sighting.camera_shift).tolist()
        self._pan = [now, *pan]
        observed_s = self._observed_s
        for frame in self._held:
            fraction = min((now - frame.time_s) / max(now - observed_s, 1e-9), 1)
            frame.shift = (frame.shift + fraction * shift).tolist()
            if (
                max(math.hypot(*pan), math.hypot(*sighting.camera_shift)) > MIN_PAN
                and frame.time_s > observed_s
            ):
                frame.look = Look.PANNING

    def _confirm_brief_visit(self, now: float) -> None:
        """Confirm the newest track if it has one high-confidence box and no more, while nobody else counts.

        A static object would have stayed. Without look-ahead, the next search decides.
        """
        if not self._tracks or any(
            track.id and now - track.last_s <= OCCLUSION_TIMEOUT_S for track in self._tracks
        ):
            return
        track = self._tracks[-1]
        has_vanished = (
            now - track.last_s > TENTATIVE_TIMEOUT_S
            if self._look_ahead_s
            else track.in_view and track.last_s < now
        )
        if has_vanished and not track.id and len(track.scores) == 1 and track.scores[0] >= self._sure_score:
            self._confirm(track)

    def _is_alive(self, track: PersonTrack, now: float) -> bool:
        if not track.id:
            timeout_s = TENTATIVE_TIMEOUT_S
        elif not track.has_motion and max(track.scores) < self._needed(LIKELY):
            return False  # It was confirmed for its score alone, and has lost that score.
        else:
            is_leaving = self._last and track.is_leaving(*self._last[1:])
            timeout_s = LEAVING_TIMEOUT_S if is_leaving else OCCLUSION_TIMEOUT_S
        return now - track.last_s <= max(timeout_s, (self._interval_s + 1) * track.in_view)

    def _associate(self, observed: Observations, now: float) -> None:
        tracks = [track for track in self._tracks if self._is_alive(track, now)]
        is_strong = observed.scores >= self._min_score
        is_time_lapse = self._interval_s > OCCLUSION_TIMEOUT_S
        matches = match_tracks(observed, is_strong, tracks, now, is_time_lapse) if tracks else {}
        coverage = boxes.intersections(observed.boxes, observed.boxes) / boxes.areas(observed.boxes)[:, None]
        np.fill_diagonal(coverage, 0)
        is_clear = coverage[:, is_strong].max(axis=1, initial=0) < MAX_CLEAR_COVERAGE
        # A person who passes in front of an object, or sits in it, causes local motion in its box.
        is_alone = is_clear & (coverage[is_strong].max(axis=0, initial=0) < MAX_CLEAR_COVERAGE)
        # The pixel differences are not aligned for camera motion.
        has_local_motion = observed.stirs & is_alone & (now - self._pan[0] > PAN_DECAY_S)
        for row, sample in enumerate(_create_samples(observed, now)):
            if (track := matches.get(row)) is None:
                if not is_strong[row]:
                    continue
                self._tracks.append(
                    track := PersonTrack.from_box(now, sample[BOX], observed.appearances[row])
                )
                track.is_displaced = self._interval_s >= TIME_LAPSE_S  # It was not in the frame before.
            appearance = observed.appearances[row] if is_strong[row] and is_clear[row] else None
            track.add_sample(sample, observed.head_sizes[row], appearance, bool(has_local_motion[row]))
            self._confirm_if_evident(track)

    def _confirm_if_evident(self, track: PersonTrack) -> None:
        if not track.id and self._compute_evidence(track) >= _to_logit(self._sure_score):
            self._confirm(track)

    def _compute_evidence(self, track: PersonTrack) -> float:
        """Return the log-odds that `track` is a person.

        Logits are averaged and not summed, because searches of one object repeat the same mistake.
        """
        search_count = len(track.scores) * max(self._interval_s / SEARCH_INTERVAL_S, 1)
        support = MOTION_EVIDENCE * max(track.has_motion, track.face_fraction)
        return (
            sum(map(_to_logit, track.scores)) / len(track.scores) + support - BREVITY_PENALTY / search_count
        )

    def _results(self, frames: list[Held]) -> list[FrameResult]:
        times, width, height = np.array([frame.time_s for frame in frames]), frames[0].width, frames[0].height
        confirmed = sorted((track for track in self._tracks if track.id), key=lambda track: track.id)
        if not confirmed:
            return [frame.result(NO_PEOPLE, ()) for frame in frames]
        paths = [self._compute_path(track, times) for track in confirmed]
        samples, ids = (
            np.concatenate(paths),
            np.repeat([track.id for track in confirmed], list(map(len, paths))),
        )
        samples[:, BOX][:, :2] -= np.array([frame.shift for frame in frames])[
            np.searchsorted(times, samples[:, TIME])
        ]
        samples[:, FACE][:, :2] += boxes.tops(samples[:, BOX])
        clipped = boxes.clip(samples[:, BOX], width, height)
        people = Detections.of_people(clipped, samples[:, SCORE], samples[:, FACE], samples[:, LEVELS])
        is_shown = boxes.areas(clipped) > 0.3 * boxes.areas(samples[:, BOX])
        is_shown &= ~masked(self.shapes, people, width, height)
        frame_rows = (np.flatnonzero(is_shown & (samples[:, TIME] == time_s)) for time_s in times)
        motionless_ids = frozenset(track.id for track in confirmed if not track.has_motion)
        return [
            frame.result(people[rows], ids[rows], motionless_ids)
            for frame, rows in zip(frames, frame_rows, strict=True)
        ]

    def _compute_path(self, track: PersonTrack, times: Array) -> Array:
        path = interpolate_path(
            track.samples, times[(times >= track.samples[0][TIME]) & (times <= track.last_s)]
        )
        coasting_times = times[(times > track.last_s) & (times <= track.last_s + COASTING_S)]
        if self._look_ahead_s or not len(coasting_times):
            return path
        score, levels = track.scores[-1], track.samples[-1][LEVELS]
        predicted = [
            [now, *track.predict_state(now)[:4], score, *levels, *[math.nan] * 5] for now in coasting_times
        ]
        return np.vstack([path, predicted])


def _create_samples(observed: Observations, now: float) -> Array:
    assert observed.faces is not None and observed.body_levels is not None
    faces = observed.faces.astype(float)
    faces[:, :2] -= boxes.tops(observed.boxes)
    return np.column_stack(
        [np.full(len(observed), now), observed.boxes, observed.scores, observed.body_levels, faces]
    )


def _to_logit(score: float) -> float:
    return min(math.log(max(score, 1e-6) / max(1 - score, 1e-6)), MAX_LOGIT)
