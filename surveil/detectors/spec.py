"""A detector's settings, as a small value that can travel to a worker. Imports nothing heavy."""

from __future__ import annotations

import functools
import hashlib
import pkgutil
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from surveil.core.secrets import public_path
from surveil.detectors.registry import DETECTORS, Entry
from surveil.errors import ModelError, UsageError

if TYPE_CHECKING:
    from surveil.config.settings import DetectorSettings
    from surveil.core.detections import Kind
    from surveil.detectors.protocol import Detector

PAPER_MIN_SCORE = 0.5


def shipped_model(name: str) -> Path:
    """The folder of a model that comes with surveil."""
    return Path(str(resources.files("surveil.models"))) / name


@functools.cache
def _digest(settings: str, *files: tuple[Path, int]) -> str:
    """Each file comes with the time of its last change, so that it is read again only after one."""
    digest = hashlib.sha256(settings.encode())
    for path, _ in files:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class DetectorSpec:
    """`None` stands for the detector's own default."""

    name: str = "people"
    model: Path | None = None
    paper: bool = False
    min_size: int | None = None
    min_score: float | None = None

    @classmethod
    def of(cls, settings: DetectorSettings) -> DetectorSpec:
        """Without a name, a model folder means its own kind, `paper` faces, and anything else people."""
        name = next(
            (each for each in DETECTORS if settings.is_for(each)), "faces" if settings.paper else "people"
        )
        if settings.paper and DETECTORS[name].kind == "person":
            raise UsageError(f"The {name} detector is from neither paper. Use --paper with faces or heads.")
        return cls(name, settings.model, settings.paper, settings.min_size, settings.min_score)

    @property
    def entry(self) -> Entry:
        return DETECTORS[self.name]

    @property
    def size(self) -> int:
        return self.min_size or self.entry.min_size

    @property
    def score(self) -> float:
        default = PAPER_MIN_SCORE if self.paper and self.entry.has_paper else self.entry.min_score
        return default if self.min_score is None else self.min_score

    @property
    def sure_score(self) -> float:
        """Its odds rise and fall with those of `score`."""
        sure, usual = self.entry.sure_score, self.entry.min_score
        if not sure or self.paper:
            return 0.0
        odds_for, odds_against = sure * self.score * (1 - usual), (1 - sure) * (1 - self.score) * usual
        return odds_for / (odds_for + odds_against)

    @property
    def kind(self) -> Kind:
        return self.entry.kind

    @property
    def follows(self) -> bool:
        """Whether what `build` returns is a `Follower`. Following takes the verifier."""
        return self.entry.follows and not self.paper

    def model_path(self) -> Path:
        if not self.entry.shipped and self.model is None:
            raise UsageError(f"The {self.name} detector needs its ONNX file. Give it with --model FILE.")
        path = self.model or shipped_model(self.name)
        if not path.exists():
            raise ModelError(f"{public_path(path)}: no such model. Check the path given to --model.")
        return path

    def fingerprint(self) -> str:
        """Changes whenever the model's contents or a setting would change the results."""
        path = self.model_path()
        files = sorted([*path.glob("*.npz"), *path.glob("*.onnx")]) if path.is_dir() else [path]
        settings = repr((self.name, self.paper, self.size, float(self.score)))
        return _digest(settings, *((file.absolute(), file.stat().st_ctime_ns) for file in files))

    def build(self) -> Detector:
        factory = pkgutil.resolve_name(f"surveil.detectors.{self.entry.factory}")
        paper = {"paper": self.paper} if self.entry.has_paper else {}
        return factory(self.model_path(), min_size=self.size, min_score=self.score, **paper)
