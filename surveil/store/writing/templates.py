"""Extracts the templates by which a stationary track is recognised in another file or run."""

import math
from contextlib import suppress
from functools import lru_cache

import cv2
import numpy as np

from surveil.analysis.likeness import Likeness, patch_of
from surveil.analysis.quality import snapshot_square
from surveil.core import boxes
from surveil.core.results import FrameResult
from surveil.errors import InputError
from surveil.store.queries.chains import TIMESTAMP_TOLERANCE_S
from surveil.store.queries.run import Run
from surveil.store.records import Track
from surveil.video.picture import Picture
from surveil.video.reader import VideoFile
from surveil.video.stills import read_picture

SAMPLE_INTERVAL_S = 2.0
MIN_STATIONARY_IOU = 0.8  # Between a track's boxes in consecutive samples.
MAX_OCCLUDED_FRACTION = 0.2

# The motionless tracks, and those in the last frame of a dated file, which the next file may continue.
FILE_TRACKS = """
    SELECT track, motionless, last_x, last_y, last_w, last_h FROM track_motion
    JOIN tracks ON (tracks.run, id) = (track_motion.run, track)
    WHERE tracks.run = ?1 AND (tracks.run, id) NOT IN (SELECT run, track FROM track_templates)
    AND (motionless OR ?2 AND last_s > (SELECT max(end_s) FROM blocks WHERE run = ?1) - 1)
    ORDER BY last_s
"""


class TemplateSampler:
    """Samples a camera's stationary tracks periodically, so that their templates follow the lighting."""

    def __init__(self) -> None:
        self._due_s = -math.inf
        self._previous_boxes: dict[int, list[float]] = {}
        self._sampled_tracks: set[int] = set()

    def sample_frame(self, result: FrameResult, picture: Picture) -> dict[int, Likeness]:
        """The new templates by track id. An occluded track keeps its previous template."""
        if not result.count or result.time_s < self._due_s:
            return {}
        self._due_s = result.time_s + SAMPLE_INTERVAL_S
        size = result.width, result.height
        box_array = np.divide(result.detections.boxes, size * 2)
        current_boxes = dict(zip(result.tracks.tolist(), box_array.tolist(), strict=True))
        previous_array = np.array([self._previous_boxes.get(track, [0, 0, 0, 0]) for track in current_boxes])
        is_due = boxes.iou(box_array, previous_array).diagonal() > MIN_STATIONARY_IOU
        is_due |= [track in result.motionless_tracks for track in current_boxes]
        occluded_fractions = (
            boxes.intersections(box_array, box_array).sum(axis=1) / boxes.areas(box_array) - 1
        )
        is_due &= (occluded_fractions < MAX_OCCLUDED_FRACTION) | [
            track not in self._sampled_tracks for track in current_boxes
        ]
        due_tracks = result.tracks[is_due].tolist()
        self._previous_boxes = current_boxes
        self._sampled_tracks = {*due_tracks, *self._sampled_tracks.intersection(current_boxes)}
        if not due_tracks:
            return {}
        grey = picture.thumbnail(*size)
        return {
            track: Likeness(tuple(current_boxes[track]), patch_of(grey, current_boxes[track]))
            for track in due_tracks
        }


def save_file_templates(run: Run, video: VideoFile) -> None:
    """Reads snapshots or decodes `video` again, since the frames that a scan holds depend on its workers."""
    decode_picture = lru_cache(maxsize=1)(video.picture_at)
    for track_id, is_motionless, *last_box in run.database.rows(FILE_TRACKS, run.id, run.start is not None):
        track = run.track_numbered(track_id)
        time_s, box, patch = track.last_s, tuple(last_box), b""
        if is_motionless:
            time_s = track.best_s
            box = tuple(np.divide(track.best_box, run.size_at(time_s) * 2).tolist())
            patch = read_snapshot_patch(run, track, box)
        with suppress(InputError):  # The file may be damaged at `time_s`.
            if not patch:
                picture = decode_picture(max(time_s - TIMESTAMP_TOLERANCE_S, 0))
                patch = patch_of(picture.thumbnail(picture.width, picture.height), box)
            run.database.put("track_templates", (run.id, track_id, *box, patch))


def read_snapshot_patch(run: Run, track: Track, box: tuple[float, float, float, float]) -> bytes:
    """The patch of `box`, in fractions of the frame, from the track's snapshot. Empty if it has none."""
    size = run.size_at(track.best_s)
    left, top, width, height = snapshot_square(track.best_box, *size, run.kind)
    with suppress(InputError):
        if track.snapshot:
            grey = cv2.cvtColor(read_picture(run.recordings / track.snapshot), cv2.COLOR_BGR2GRAY)
            return patch_of(grey, (np.multiply(box, size * 2) - (left, top, 0, 0)) / ((width, height) * 2))
    return b""
