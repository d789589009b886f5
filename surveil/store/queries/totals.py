"""A place's totals by hour, day or week."""

from typing import NamedTuple

import numpy as np

from surveil.core.arrays import Array
from surveil.store.queries.ledger import Hours
from surveil.store.queries.tally import ANALYSED_S, BACK, ENTRIES, FIGURES, FRAMES, PEAK, SUM


class Totals(NamedTuple):
    """A value for each period. Where nothing was analysed, all but the share are NaN."""

    analysed_share: Array
    entries: Array
    """On a line, the crossings in its first direction."""
    back: Array
    peak: Array
    mean: Array
    median_dwell_s: Array
    detectors: list[str]


def totals(hours: Hours, edges: Array) -> Totals:
    count = len(edges) - 1
    periods = np.clip(np.searchsorted(edges, hours.starts + 1e-3, "right") - 1, 0, count - 1)
    sums, peaks = np.zeros((count, FIGURES)), np.zeros(count)
    np.add.at(sums, periods, hours.figures)
    np.maximum.at(peaks, periods, hours.figures[:, PEAK])
    share = np.minimum(sums[:, ANALYSED_S] / np.maximum(np.diff(edges), 1e-3), 1)
    known = np.where(sums[:, FRAMES] > 0, 1, np.nan)
    used: list[dict[str, None]] = [{} for _ in range(count)]
    for period, detector in zip(periods.tolist(), hours.detectors, strict=True):
        used[period][detector] = None
    mean, medians = sums[:, SUM] / np.maximum(sums[:, FRAMES], 1), _medians(hours.dwells, periods, count)
    entries, back, detectors = (
        sums[:, ENTRIES] * known,
        sums[:, BACK] * known,
        [" ".join(each) for each in used],
    )
    return Totals(share, entries, back, peaks * known, mean * known, medians * known, detectors)


def _medians(dwells: list[Array], periods: Array, count: int) -> Array:
    """Sorting once, with the period in the high digits, is far quicker than a median for each."""
    owners = np.repeat(periods, [len(each) for each in dwells])
    ranked = np.sort(
        (owners << 32) + np.rint(np.concatenate([[], *dwells]).clip(0, 4e6) * 1000).astype(np.int64)
    )
    ends, values = (
        np.cumsum(sizes := np.bincount(owners, minlength=count)),
        np.append(ranked & 0xFFFFFFFF, 0) / 1000,
    )
    return np.where(
        sizes > 0, (values[ends - sizes + (sizes - 1) // 2] + values[ends - sizes + sizes // 2]) / 2, np.nan
    )
