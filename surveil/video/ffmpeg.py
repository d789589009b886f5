"""Adapts PyAV: opens inputs and converts its rationals."""

import warnings
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer

# Some of our options guard against formats and redirects that most inputs never meet.
warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)


def open_input(target: str, **settings: Any) -> InputContainer:
    return av.open(target, "r", **settings)


def to_fraction(rational: av.AVRational) -> Fraction | None:
    """Return `None` for FFmpeg's unset values, whose numerator or denominator is 0."""
    return Fraction(rational.numerator, rational.denominator) if rational else None
