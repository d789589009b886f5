"""What searching only the changes, and following, cost against `--exhaustive`; and the tracks and events.

    python benchmarks/shortcuts.py [--quick] [--detector NAME [--model FILE]]

A box is kept if the default scan has one in the same frame that overlaps it by half (IoU).
"""

import argparse
import math
import sys
from pathlib import Path

from measure import SAMPLES, verdict
from scipy.optimize import linear_sum_assignment

from surveil.analysis.events import Event, EventFinder
from surveil.config.settings import EventSettings
from surveil.config.shapes import Shapes
from surveil.core.boxes import iou
from surveil.core.results import FrameResult
from surveil.detectors.spec import DetectorSpec
from surveil.pipeline.local import Local
from surveil.pipeline.loop import Loop, tracker_for
from surveil.pipeline.planner import Method
from surveil.pipeline.segments import read_file
from surveil.pipeline.workers.pool import Pool
from surveil.video.clock import Extent
from surveil.video.reader import VideoFile

GLASS_DOOR = Shapes.model_validate({"mask": [{"points": [[0, 0], [0.3, 0], [0.3, 1], [0, 1]]}]})
SAME_EVENT_S = 0.5


def analyse(pool: Pool, clip: str, method: Method, to_s: float) -> list[FrameResult]:
    loop = Loop(tracker_for(method), EventFinder(EventSettings()))
    return [
        *loop.run(read_file(Local(pool), VideoFile(SAMPLES / clip), method, (0, to_s), Extent())),
        *loop.finish(),
    ]


def events_of(results: list[FrameResult]) -> list[Event]:
    finder = EventFinder(EventSettings())
    changes = [event for result in results for event in finder.update(result.time_s, result.count)]
    return [event for event in [*changes, *finder.end()] if event.ended]


def shared_boxes(one: FrameResult, other: FrameResult) -> int:
    same = iou(one.detections.boxes, other.detections.boxes) >= 0.5
    return int(same[linear_sum_assignment(same, maximize=True)].sum())


def compare(label: str, quick: list[FrameResult], full: list[FrameResult]) -> list[bool]:
    total = sum(result.count for result in full)
    shared = sum(shared_boxes(*pair) for pair in zip(quick, full, strict=True))
    lost, added = (
        (count - shared) / max(total, 1) for count in (total, sum(result.count for result in quick))
    )
    ours, theirs = events_of(quick), events_of(full)
    shift_s = max(
        (max(abs(a.start_s - b.start_s), abs(a.end_s - b.end_s)) for a, b in zip(ours, theirs, strict=False)),
        default=0,
    )
    events = f"{len(ours)} and {len(theirs)}, within {shift_s:.1f} s"
    return [
        verdict(f"{label}: kept of {total}", f"{1 - lost:.1%}", "at least 97%", lost <= 0.03),
        verdict("  added", f"{added:.1%}", "at most 3%", added <= 0.03),
        verdict("  events", events, "the same", len(ours) == len(theirs) and shift_s <= SAME_EVENT_S),
    ]


def measure(pool: Pool, spec: DetectorSpec, to_s: float) -> list[bool]:
    met = []
    for clip in ("doorway.mp4", "visits.mp4"):
        quick, full = (
            analyse(pool, clip, Method(spec, Shapes(), exhaustive), to_s) for exhaustive in (False, True)
        )
        met += compare(f"{clip}, {spec.name}", quick, full)
        if (clip, spec.name) == ("visits.mp4", "heads"):
            met.append(verdict("  visits found", str(len(events_of(quick))), "6", len(events_of(quick)) == 6))
    masked = analyse(pool, "doorway.mp4", Method(spec, GLASS_DOOR), to_s)
    tracks = len({track for result in masked for track in result.tracks})
    return [
        *met,
        verdict(
            f"doorway.mp4, {spec.name}, door masked: tracks", str(tracks), "22 to 45", 22 <= tracks <= 45
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    parser.add_argument(
        "--detector", choices=["people", "faces", "heads", "yunet"], help="default: faces, then heads"
    )
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    names = [arguments.detector] if arguments.detector else ["faces", "heads"]
    with Pool() as pool:
        to_s = 7 if arguments.quick else math.inf
        met = [one for name in names for one in measure(pool, DetectorSpec(name, arguments.model), to_s)]
    sys.exit(not (all(met) or arguments.quick))


if __name__ == "__main__":
    main()
