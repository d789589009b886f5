"""Names for the kinds of array that flow between modules."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

Image = NDArray[Any]
"""uint8, height x width x 3 in BGR order or height x width grey. OpenCV's stubs keep no dtype."""

Boxes = NDArray[np.float32]
"""One row a box: x, y, w, h in pixels from the top left."""

Cells = NDArray[np.bool_]
"""A picture cut into squares of `CELL` pixels: ceil(height / CELL) x ceil(width / CELL)."""

CELL = 16


class Parallel:
    """Base of a dataclass of parallel arrays. Its other fields hold for every row."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Array | slice | list[int]) -> Self:
        """Select by a mask, an array of row numbers or a slice."""
        return type(self)(
            *(each[rows] if isinstance(each, np.ndarray) else each for each in vars(self).values())
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One or more, end to end."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(
            *(np.concatenate(each) if isinstance(each[0], np.ndarray) else each[0] for each in columns)
        )
