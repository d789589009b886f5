"""Puts a selection's clips and pictures into a report, with nothing in them from outside it."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from surveil.config.shapes import Mask
from surveil.core.arrays import Image
from surveil.errors import InputError
from surveil.outputs.blur import Blur, shown
from surveil.outputs.clips import POST_ROLL_S
from surveil.outputs.footage import Footage
from surveil.outputs.snapshots import at_most, jpeg
from surveil.store.folder import REFERENCE, numbered
from surveil.store.queries.part import Part
from surveil.store.queries.selection import TICK_S, Selection
from surveil.store.queries.tally import HEAT_CELLS, heat_of
from surveil.store.queries.timeline import JoinedEvent, Piece, Timeline
from surveil.store.records import ALL_TIME, Span, Track
from surveil.ui.web.heat import blank_scene, heat_map, stored_scene
from surveil.ui.web.report.folder import ReportFolder
from surveil.video.encoder import fit, video_writer
from surveil.video.reader import VideoFile

PICTURE_SIDE = 480
CLIP_BYTES_A_SECOND = 400_000

log = logging.getLogger(__name__)


class Pictured(NamedTuple):
    event: JoinedEvent
    picture: str | None


class Handed(Selection):
    """The same selection, in which every clip and snapshot is the report's own, or is not there."""

    def __init__(self, selection: Selection, folder: ReportFolder, blur: Blur | None) -> None:
        vars(self).update(vars(selection))
        self._folder, self._blur, self._config = folder, blur, selection.catalogue.config
        self._footage = cache(lambda run: Footage(run, self._config.name_time))
        self._tracks = {
            part: self._handed_tracks(each, part) for each in self.timelines for part in each.parts
        }
        self.pictured = {timeline: self._handed_events(timeline) for timeline in self.timelines}
        if unseen := sum(not each.picture for own in self.pictured.values() for each in own):
            log.warning(
                "%d event(s) have no picture: there is neither an original file nor a clip of them.", unseen
            )

    def tracks(self, timeline: Timeline, part: Part) -> list[Track]:
        return self._tracks[part]

    def events(self, timeline: Timeline) -> list[JoinedEvent]:
        return [each.event for each in self.pictured[timeline]]

    def heat_map(self, timeline: Timeline) -> str:
        heat, run = self.ledger.heat(timeline), (part := timeline.latest).run
        if self.filters.has_places:
            blocks = (block for each in timeline.parts for block in self.blocks(timeline, each))
            heat = sum(map(heat_of, blocks), np.zeros(HEAT_CELLS**2)).reshape(HEAT_CELLS, -1)
        source, scene = f"{run.folder.name}/{REFERENCE}", blank_scene(run)
        if self._is_whole(part):  # When its stored frame was taken is not known.
            scene = stored_scene(run)
        elif first := next((each.event.pieces[0] for each in self.pictured[timeline] if each.picture), None):
            image = self._frame(first.part, Span(first.event.start_s, first.event.end_s + TICK_S))
            source, scene = self._origin(first), scene if image is None else image
        masks = tuple(Mask(points=points) for points in run.settings.get("masks", ()))  # As they were then.
        picture = heat_map(heat, scene, part.shapes.model_copy(update={"mask": masks}))
        return self._folder.write(self._name(source, ".jpg"), picture)

    def _is_whole(self, part: Part) -> bool:
        return not self._blur and part.asked == ALL_TIME and not self.filters.has_places

    def _handed_tracks(self, timeline: Timeline, part: Part) -> list[Track]:
        """A track that was cut has lost its snapshot already."""
        tracks = super().tracks(timeline, part)
        return [
            replace(each, snapshot=None if self._blur else self._folder.include(each.snapshot))
            for each in tracks
        ]

    def _handed_events(self, timeline: Timeline) -> list[Pictured]:
        pictured, events = [], super().events(timeline)
        starts = {part: np.array([each.best_s for each in self._tracks[part]]) for part in timeline.parts}
        for number, event in enumerate(events):
            self.ledger.progress(f"Clips and pictures of {timeline.name}", number / len(events))
            part, first = event.pieces[0]
            own = np.flatnonzero((starts[part] >= first.start_s) & (starts[part] <= first.end_s))
            best = max(
                (self._tracks[part][at] for at in own),
                key=lambda each: (bool(each.snapshot), each.quality),
                default=None,
            )
            picture = best and best.snapshot
            if (
                not picture
                and (
                    image := self._frame(
                        part, Span(best.best_s if best else first.start_s, first.end_s + TICK_S)
                    )
                )
                is not None
            ):
                picture = self._folder.write(
                    self._name(self._origin(event.pieces[0]), ".jpg"), jpeg(at_most(image, PICTURE_SIDE))
                )
            pieces = [self._with_clip(timeline, piece) for piece in event.pieces]
            pictured.append(Pictured(JoinedEvent(event.start, event.end, pieces), picture or None))
        return pictured

    def _with_clip(self, timeline: Timeline, piece: Piece) -> Piece:
        part, event = piece
        if not event.clip:
            return piece
        anywhere = replace(part, owns=ALL_TIME)
        if self._is_whole(part) or (
            not self._blur and (own := self._extent(piece)) and self.spans(timeline, anywhere, own) == [own]
        ):
            clip = self._folder.include(event.clip)
            return Piece(part, replace(event, clip=clip, clip_start_s=event.clip_start_s if clip else None))
        around = Span(event.start_s - self._config.clips.pre_roll_s, event.end_s + POST_ROLL_S)
        span = next(
            (each for each in self.spans(timeline, anywhere, around) if each.end_s > event.start_s),
            Span(0, 0),
        )
        self._folder.need(round(CLIP_BYTES_A_SECOND * span.length_s))
        name, start_s = self._name(event.clip, ".mp4"), None
        # Encoded afresh: a copy would have to begin at a keyframe, and so hold frames from before.
        with video_writer(path := self._folder.new(name)) as writer:
            for frame, image in shown(self._footage(part.run), span, self._blur):
                start_s = frame.time_s if start_s is None else start_s
                writer.write(fit(image, self._config.overlay.max_height), frame.time_s)
                self.ledger.progress(
                    f"Clip {event.number} of {part.run.name}", (frame.time_s - span.start_s) / span.length_s
                )
        if start_s is None:
            path.unlink()
            self._folder.names.remove(name)
        return Piece(part, replace(event, clip=None if start_s is None else name, clip_start_s=start_s))

    def _extent(self, piece: Piece) -> Span | None:
        """Of a clip that has ended."""
        part, event = piece
        with suppress(InputError):
            if event.ended and event.clip and event.clip_start_s is not None:
                length_s = VideoFile(part.run.recordings / event.clip).duration_s
                return Span(event.clip_start_s, event.clip_start_s + length_s + 0.25) if length_s else None
        return None

    def _frame(self, part: Part, span: Span) -> Image | None:
        """The first in the span."""
        return next(
            (image for _, image in shown(self._footage(part.run), span & part.asked, self._blur)), None
        )

    def _origin(self, piece: Piece) -> str:
        stored = next(
            (
                each.clip
                for each in piece.part.run.stored_events(
                    Span(piece.event.start_s, piece.event.start_s + TICK_S)
                )
                if each.clip
            ),
            None,
        )
        return stored or f"{piece.part.run.folder.name}/{REFERENCE}"

    def _name(self, stored: str, suffix: str) -> str:
        """For what is made from a stored file, so that it can expire with that."""
        return f"{self._folder.media}/{numbered(stored)}~{len(self._folder.names)}{suffix}"
