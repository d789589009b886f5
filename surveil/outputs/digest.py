"""One video of only the moments that match, in time order across files and cameras."""

import itertools
import logging
import os
from collections.abc import Generator
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surveil.core.arrays import Image
from surveil.core.times import spoken
from surveil.errors import InputError
from surveil.outputs.blur import Blur, shown
from surveil.outputs.drawing import caption, draw_boxes, time_label
from surveil.outputs.footage import Footage, with_results
from surveil.pipeline.flow import in_thread
from surveil.store.queries.ledger import Progress
from surveil.store.queries.part import Part
from surveil.store.queries.selection import Selection
from surveil.store.records import Span, joined
from surveil.video.encoder import fitted_size, padded, scaled_into, video_writer

MARGIN_S = 1.0  # Shown before and after each event.
LONGEST_FRAME_S = 1.0  # A time-lapse, or a hole between clips, plays faster.
MISSING_S = 3.0

log = logging.getLogger(__name__)


class Moment(NamedTuple):
    part: Part
    span: Span


def moments(selection: Selection) -> list[Moment]:
    """Those of files with no known start come last."""
    found = []
    for timeline in selection.timelines:
        for part in timeline.parts:
            around = [
                Span(each.start_s - MARGIN_S, each.end_s + MARGIN_S) for each in part.run.events(part.span)
            ]
            for span in [Span()] if selection.filters.has_places else joined(around):
                found += [
                    Moment(part, each) for each in selection.spans(timeline, part, span & part.run.extent())
                ]
    return sorted(
        found,
        key=lambda each: (
            not each.part.run.start,
            each.part.run.origin + each.span.start_s if each.part.run.start else 0,
        ),
    )


def write_digest(
    selection: Selection, out: Path, boxes: bool, blur: Blur | None, progress: Progress
) -> float:
    """Returns its length in seconds. It never replaces a file, and leaves none if it fails."""
    if not (chosen := moments(selection)):
        raise InputError(
            "Nobody was seen in the time that was analysed, so there is no digest. `surveil export events` "
            "lists the moments, and `surveil export gaps` the time that was not analysed."
        )
    try:
        os.close(os.open(out, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        raise InputError(f"{out}: this file exists. Give --out another name, or remove it first.") from None
    try:
        played_s = None
        with (
            video_writer(out) as writer,
            closing(in_thread(_images(selection, chosen, boxes, blur), 4)) as images,
        ):
            for image, step_s, done in images:
                played_s = 0.0 if played_s is None else played_s + step_s
                writer.write(image, played_s)
                progress("Digest", done)
        if played_s is None:
            raise InputError(
                "None of these moments has its original file or a clip any more, so there is no digest."
            )
    except BaseException:
        out.unlink()
        raise
    return played_s


def _images(
    selection: Selection, chosen: list[Moment], boxes: bool, blur: Blur | None
) -> Generator[tuple[Image, float, float]]:
    """Each, with the time since the one before and the share that is done."""
    config, total_s, done_s, missing_s = (
        selection.catalogue.config,
        sum(each.span.length_s for each in chosen),
        0.0,
        0.0,
    )
    footage = cache(lambda run: Footage(run, config.name_time))
    sizes = [
        fitted_size(*each.part.run.size_at(each.span.start_s), config.overlay.max_height) for each in chosen
    ]
    size, step_s = max(sizes, key=lambda each: each[0] * each[1]), 0.04
    for part, span in chosen:
        run, last_s = part.run, None
        pictures, frames = itertools.tee(shown(footage(run), span, blur))
        results = run.results(span.start_s - 1, span.end_s + 1) if boxes else iter(())
        for (_, image), (frame, result) in zip(
            pictures, with_results((frame for frame, _ in frames), results), strict=True
        ):
            image = scaled_into(image, size)
            if result:
                draw_boxes(
                    image,
                    result.detections,
                    result.tracks,
                    np.divide(image.shape[1::-1], (result.width, result.height)),
                )
            image = padded(image, size)
            caption(image, f"{part.camera}   {time_label(run.start, frame.time_s)}")
            step_s, last_s = (
                step_s if last_s is None else min(frame.time_s - last_s, LONGEST_FRAME_S),
                frame.time_s,
            )
            yield image, step_s, (done_s + frame.time_s - span.start_s) / total_s
        done_s += span.length_s
        missing_s += 0 if footage(run).original else span.end_s - (span.start_s if last_s is None else last_s)
    if missing_s > max(MISSING_S, 0.05 * total_s):
        log.warning(
            "%s of these moments are left out: there is neither an original file nor a clip of them.",
            spoken(missing_s),
        )
