"""Trains the boosting chain (fig. 6), a node at a time."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from sklearn.svm import LinearSVC

from surveil.core.arrays import Array
from surveil.core.cells import all_cells
from surveil.detectors.faces.features import SIDE, WINDOW, Features
from surveil.detectors.faces.model import Chain, PreFilter
from surveil.detectors.faces.scan import CHAINED, WINDOWS, Scanner
from surveil.detectors.octaves import Octaves
from surveil.detectors.pyramid import pyramid
from surveil.training.checkpoints import Checkpoints
from surveil.training.dataset import Dataset
from surveil.training.faces import families
from surveil.training.faces.boosting import boost
from surveil.training.faces.windows import Windows, best_of_views
from surveil.training.mining import MISS, assign, threshold_losing, variant

MOST_PICTURES = 5000  # That are searched for one node's negatives.
RISKS = (1, 4, 16)
"""The values of eq. 7's w that are tried."""
NODE_LOSS, NODE_FALSE_RATE = 0.003, 0.6
"""Fig. 6's 1 - d and f. A few faces are past any Haar-like feature, so when a node has grown as large as it
may, f wins."""


@dataclass(frozen=True)
class ChainConfig:
    name: str = "chain"
    nodes: int = 18
    samples: int = 40_000
    """Of each class, for each node."""
    pool: int = 1500
    linked: bool = True
    """False gives a plain cascade, whose nodes each start from nothing."""
    optimised: bool = True
    """False leaves out the linear SVM step."""


@dataclass
class Growth:
    """The nodes so far, with the share of development faces and of other windows that pass each."""

    nodes: list[Features] = field(default_factory=list)
    thresholds: list[float] = field(default_factory=list)
    kept: list[float] = field(default_factory=list)
    passing: list[float] = field(default_factory=list)


def no_chain() -> Chain:
    return Chain(families.build(np.zeros((0, 6), np.int16)), np.zeros(0, np.intp), np.zeros(0, np.float32))


def as_chain(growth: Growth, linked: bool = True) -> Chain:
    """To run a plain cascade on the same scan, each node first takes back the votes of the one before."""
    nodes = list(growth.nodes)
    if not linked:
        for n, before in enumerate(growth.nodes[:-1], 1):
            nodes[n] = Features.join([replace(before, votes=-before.votes), nodes[n]])
    ends = np.cumsum([len(node) for node in nodes], dtype=np.intp)
    return Chain(Features.join([no_chain().features, *nodes]), ends, np.array(growth.thresholds, np.float32))


def train_chain(
    checkpoints: Checkpoints,
    dataset: Dataset,
    faces: Array,
    views: Array,
    prefilter: PreFilter,
    config: ChainConfig,
) -> Growth:
    growth: Growth = checkpoints.load(config.name) or Growth()
    all_faces, checks = Windows(faces), Windows(views)
    while len(growth.nodes) < config.nodes:
        number, chain = len(growth.nodes) + 1, as_chain(growth, config.linked)
        random = checkpoints.random(f"{config.name} {number}")
        others, other_scores, passing = mine(
            dataset, Scanner(None, prefilter, chain), config.samples * 5 // 4, random
        )
        if len(others) < max(config.samples // 10, 20):
            break
        face_scores, view_scores = all_faces.scores(prefilter, chain), checks.scores(prefilter, chain)
        rows = random.permutation(np.flatnonzero(np.isfinite(face_scores)))[: config.samples * 3 // 2]
        if not config.linked:
            face_scores[:], other_scores[:], view_scores[np.isfinite(view_scores)] = 0, 0, 0
        held = len(others) // 5
        trial = _Trial(checks, view_scores, Windows(others[:held]), other_scores[:held])
        samples = _Samples(faces[rows], others[held:], face_scores[rows], other_scores[held:])
        node = _grow(samples, trial, min(round(4.5 * 1.5**number), 150), config.pool, random)
        options = [node, *_reweighted(node, samples)] if config.optimised else [node]
        rates = [trial.judge(option) for option in options]
        best = max(range(len(options)), key=lambda n: rates[n].merit)
        node, (threshold, false_rate, kept, *_) = options[best], rates[best]
        growth.nodes.append(node)
        growth.thresholds.append(threshold)
        growth.kept.append(kept)
        growth.passing.append(passing * false_rate)
        checkpoints.save(config.name, growth)
        checkpoints.log(
            f"{config.name} node {number} of {config.nodes}: {len(node)} features, "
            f"{kept:.1%} of faces and {passing * false_rate:.4%} of other windows pass"
        )
    return growth


@dataclass(frozen=True)
class _Samples:
    faces: Array
    others: Array
    face_scores: Array
    other_scores: Array


class _Rates(NamedTuple):
    threshold: float
    false_rate: float
    kept: float
    """The share of all development faces that are left."""
    merit: float
    meets_both: bool


@dataclass(frozen=True)
class _Trial:
    """The validation set of one node."""

    views: Windows
    view_scores: Array
    others: Windows
    other_scores: Array

    def judge(self, node: Features) -> _Rates:
        best = best_of_views(self.view_scores + self.views.votes(node))
        others = self.other_scores + self.others.votes(node)
        lenient, strict = threshold_losing(best, NODE_LOSS), float(np.quantile(others, 1 - NODE_FALSE_RATE))
        threshold = max(lenient, strict)
        # Faces kept at this false rate and at the next few nodes': one rate alone is too noisy to choose by.
        merit = (best[:, None] > np.quantile(others, 1 - NODE_FALSE_RATE ** np.arange(1, 5))).mean()
        false_rate, kept = float((others > threshold).mean()), float((best > threshold).mean())
        return _Rates(threshold, false_rate, kept, float(merit), lenient >= strict)


def _grow(samples: _Samples, trial: _Trial, most: int, pool: int, random: np.random.Generator) -> Features:
    # Eq. 4: a sample's weight follows from the score that the chain has given it so far.
    weights = np.exp(np.concatenate([-samples.face_scores, samples.other_scores]))
    learners: list[Features] = []
    for learner in boost(samples.faces, samples.others, weights, pool, random):
        learners.append(learner)
        checked = len(learners) % (1 + most // 12) == 0
        if len(learners) == most or (checked and trial.judge(Features.join(learners)).meets_both):
            break
    return Features.join(learners)


def _reweighted(node: Features, samples: _Samples) -> list[Features]:
    """Eq. 6 and 7: the node with its learners weighted by a linear SVM, once for each risk.

    The chain so far is the SVM's first input, and keeps the weight 1.
    """
    faces, others = slice(0, 12_000), slice(0, 12_000)
    windows = Windows(np.concatenate([samples.faces[faces], samples.others[others]]))
    earlier = np.concatenate([samples.face_scores[faces], samples.other_scores[others]])
    inputs = np.column_stack([earlier, *(windows.votes(node[n : n + 1]) for n in range(len(node)))])
    inputs -= inputs.mean(axis=0)
    is_face = np.arange(windows.count) < len(samples.faces[faces])
    options = []
    for risk in RISKS:
        svm = LinearSVC(C=0.1, dual=False, tol=1e-3, class_weight={True: risk, False: 1}).fit(inputs, is_face)
        first, alphas = svm.coef_[0, 0], svm.coef_[0, 1:]
        if (unit := first if earlier.any() else alphas.mean()) > 0:
            options.append(replace(node, votes=node.votes * (alphas / unit).astype(np.float32)[:, None]))
    return options


def mine(
    dataset: Dataset, scanner: Scanner, count: int, random: np.random.Generator
) -> tuple[Array, Array, float]:
    """Windows that pass and show no face, their scores, and the share of all windows that pass."""
    patches, scores, found = [np.zeros((0, SIDE, SIDE), np.uint8)], [np.zeros(0, np.float32)], 0
    numbers = dataset.searchable(MOST_PICTURES, random)
    most = max(count // min(1000, len(numbers)), 8)  # From one picture, so that many have a say.
    for number in (2 * numbers)[:MOST_PICTURES]:
        sample = dataset.samples[number]
        image, back = variant(sample.read(), random)
        levels = list(pyramid(Octaves(image), WINDOW, 24 * 1.25**0.25, 1.25))
        passed = [scanner.scan(level, scale, all_cells(image)) for scale, level in levels]
        share = most / max(sum(map(len, passed)), most)
        for (scale, level), rows in zip(levels, passed, strict=True):
            rows = rows[random.random(len(rows)) < share]
            if not len(rows):
                continue
            size = np.full((len(rows), 3), SIDE / WINDOW.context)
            rows = rows[assign(back(np.hstack([rows[:, :2], size]) / scale), sample) == MISS]
            padded = np.pad(level, SIDE // 2, mode="edge")
            x, y = rows[:, :2].astype(np.intp).T
            patches.append(np.lib.stride_tricks.sliding_window_view(padded, (SIDE, SIDE))[y, x])
            scores.append(rows[:, 3])
            found += len(rows)
        if found >= count:
            break
    order = random.permutation(found)
    passing = scanner.counts[CHAINED] / max(scanner.counts[WINDOWS], 1)
    return np.concatenate(patches)[order], np.concatenate(scores)[order], float(passing)
