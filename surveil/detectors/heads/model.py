"""The trained parts of the head detector, short of the verifier. Sections are those of Wang and Ji."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from surveil.core.arrays import Array
from surveil.detectors.calibration import Calibration
from surveil.detectors.compiled import kernel
from surveil.detectors.heads.channels import LENGTH
from surveil.detectors.lanes import WIDTH, load, spread, total
from surveil.detectors.modelfile import Stored

MODEL_FILE = "heads.npz"
POWERS = 12  # With so many, a margin is right to a thousandth.
RBF = 0
"""In place of a polynomial's degree."""


@dataclass(frozen=True, eq=False)
class Basis(Stored):
    """What the kernel SVMs share in place of support vectors: fitted directions, so nobody's picture."""

    mean: Array
    projection: Array
    """Onto the leading principal components."""
    vectors: Array

    shapes: ClassVar = {
        "mean": ("inputs",),
        "projection": ("inputs", "length"),
        "vectors": ("count", "length"),
    }

    def embed(self, rows: Array) -> Array:
        """Shortened, and of unit length: then every kernel is a function of one dot product."""
        short = rows @ self.projection - self.mean @ self.projection
        return short / np.sqrt(np.einsum("nk,nk->n", short, short) + 1e-6)[:, None]


def kernel_values(dots: Array, degree: int, gamma: float) -> Array:
    if degree == RBF:
        return np.exp((dots - 1) * (2 * gamma))
    base = dots * (gamma / (gamma + 1)) + 1 / (gamma + 1)
    return base * base if degree == 2 else base * base * base


@dataclass(frozen=True, eq=False)
class Svms(Stored):
    """Kernel SVMs, over the first vectors of the basis. One passes a window whose margin is above 0."""

    degrees: Array
    gammas: Array
    weights: Array
    biases: Array

    shapes: ClassVar = {
        "degrees": ("svms",),
        "gammas": ("svms",),
        "weights": ("svms", "reach"),
        "biases": ("svms",),
    }

    @property
    def reach(self) -> int:
        return self.weights.shape[1]

    def margins(self, basis: Basis, embedded: Array) -> Array:
        """A row for each SVM."""
        dots = basis.vectors[: self.reach] @ embedded.T
        kernels = zip(self.degrees.tolist(), self.gammas.tolist(), self.weights, strict=True)
        sums = [weights @ kernel_values(dots, degree, gamma) for degree, gamma, weights in kernels]
        return np.stack(sums) + self.biases[:, None]

    def mean_margins(self, basis: Basis, embedded: Array) -> Array:
        """The mean of `margins`, for less than the cost of one SVM's."""
        return (
            _sum_polynomials(embedded @ basis.vectors[: self.reach].T, self._polynomials) + self.biases.mean()
        )

    @cached_property
    def _polynomials(self) -> Array:
        """What a basis vector adds to the mean is a smooth function of its dot product with the window."""
        dots = np.cos(np.linspace(0, np.pi, 64))
        kernels = [kernel_values(dots, *each) for each in zip(self.degrees, self.gammas, strict=True)]
        fitted = np.polyfit(dots, np.transpose(kernels), POWERS - 1)
        return np.ascontiguousarray(fitted @ self.weights / len(kernels), np.float32)


@kernel
def _sum_polynomials(dots: Array, coefficients: Array) -> Array:
    sums, terms = np.empty(len(dots), np.float32), np.zeros(dots.shape[1] + WIDTH, np.float32)
    for n in range(len(dots)):
        for vector in range(dots.shape[1]):
            term = np.float32(0)
            for power in range(POWERS):
                term = term * dots[n, vector] + coefficients[power, vector]
            terms[vector] = term
        summed = spread(0)
        for at in range(0, dots.shape[1], WIDTH):
            summed = summed + load(terms, at)
        sums[n] = total(summed)
    return sums


@dataclass(frozen=True, eq=False)
class HeadModel(Stored):
    linear: Array
    """The cascade's first layer (section 3.2)."""
    linear_threshold: float
    basis: Basis
    second: Svms
    third: Svms
    bag: Svms
    """Section 3.3."""
    lenient: Array
    """The margins to pass in the second and third layers and the bag. There the majority must pass it, or
    the mean when the verifier follows."""
    calibration: Calibration
    """Of the paper's stages alone: over how many windows agree, and each layer's margin."""
    wide_basis: Basis | None = None
    """The bag's own, over the window and its `SURROUNDINGS`. Without one, it shares the layers'."""

    shapes: ClassVar = {"linear": (LENGTH,), "lenient": (3,)}

    def is_sound(self) -> bool:
        wide = self.wide_basis
        return (
            len(self.basis.mean) == LENGTH
            and max(self.second.reach, self.third.reach) <= len(self.basis.vectors)
            and (wide is None or len(wide.mean) == 2 * LENGTH)
            and self.bag.reach <= len((wide or self.basis).vectors)
        )
