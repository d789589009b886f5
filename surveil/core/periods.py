"""Hours, days and weeks by the local clock."""

import time
from datetime import datetime, timedelta
from typing import Literal

import numpy as np

from surveil.core.arrays import Array

Period = Literal["hour", "day", "week"]
SECONDS = {"hour": 3600, "day": 86400, "week": 7 * 86400}


def period_edges(start: float, end: float, by: Period, dated: bool = True) -> Array:
    """Of the periods that cover this span: one more than there are. Undated ones count from 0."""
    length = SECONDS[by]
    if by == "hour" or not dated:
        phase = -time.localtime(start).tm_gmtoff % length if dated else 0
        return phase + length * np.arange(
            (start - phase) // length, max(-((phase - end) // length), (start - phase) // length + 1) + 1
        )
    day = datetime.fromtimestamp(start).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    day -= timedelta(days=day.weekday() * (by == "week"))
    edges = [day.timestamp()]
    while edges[-1] < end or len(edges) < 2:
        day += timedelta(seconds=length)  # Naive, so that it stays at midnight when the clocks change.
        edges.append(day.timestamp())
    return np.array(edges)
