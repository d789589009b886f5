"""Progress and checkpoints of one training."""

import hashlib
import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from surveil.core.arrays import Array
from surveil.detectors.modelfile import FORMAT_VERSION
from surveil.errors import UsageError


class Checkpoints:
    """Keeps each finished step in `out/checkpoints`, so that the same command goes on where it stopped.

    A checkpoint is an `.npz` file of arrays with a JSON outline. Nothing is pickled.
    """

    def __init__(
        self,
        out: Path,
        inputs: Sequence[Path],
        kind: str,
        seed: int,
        effort: float,
        log: Callable[[str], None],
    ) -> None:
        self.seed, self.effort = seed, effort
        self.folder = out / "checkpoints"
        self.model = self.folder / "model"
        """Where the model's files are put together."""
        self._log, self._started = log, time.time()
        digest = hashlib.sha256(repr((kind, seed, effort, FORMAT_VERSION)).encode())
        for path in inputs:
            digest.update(path.read_bytes())
        if not self.folder.exists() and any(out.glob("*.npz")):
            raise UsageError(f"{out}: it holds a model already. Give another --out, or move that one away.")
        out.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.model.mkdir(exist_ok=True)
        stamp = self.folder / "recipe"
        if any(self.folder.glob("*.npz")) and stamp.exists() and stamp.read_text() != digest.hexdigest():
            raise UsageError(
                f"{out}: it holds a training with other sets or settings, or of another release. "
                f"Give another --out, or delete {self.folder}."
            )
        stamp.write_text(digest.hexdigest())

    def log(self, message: str) -> None:
        minutes, seconds = divmod(round(time.time() - self._started), 60)
        self._log(f"[{minutes:3d}:{seconds:02d}] {message}")

    def scaled(self, full: float, least: int = 8) -> int:
        """How many samples or steps to take where a full training takes `full`."""
        return max(least, round(full * self.effort))

    def random(self, name: str) -> np.random.Generator:
        """Each step has its own stream, so a resumed training draws what an unbroken one would."""
        return np.random.default_rng([self.seed, *name.encode()])

    def load(self, name: str) -> Any:
        """What was saved under this name, or None. Tuples come back as lists."""
        if not self._path(name).exists():
            return None
        with np.load(self._path(name), allow_pickle=False) as arrays:
            return json.loads(str(arrays["outline"]), object_hook=lambda node: _restore(node, arrays))

    def save(self, name: str, value: Any) -> None:
        """`value` is made of numbers, text, arrays, lists, dictionaries and our own dataclasses."""
        arrays: dict[str, Any] = {}
        outline = json.dumps(value, default=lambda node: _outline(node, arrays))
        partial = self.folder / f"{name}.partial"
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, outline=outline, **arrays)
        partial.replace(self._path(name))

    def step[T](self, name: str, work: Callable[[np.random.Generator], T]) -> T:
        if not self._path(name).exists():
            self.log(name.replace("-", " "))
            self.save(name, work(self.random(name)))
        return self.load(name)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.npz"


def _outline(node: Any, arrays: dict[str, Array]) -> Any:
    if is_dataclass(node):
        values = {field.name: getattr(node, field.name) for field in fields(node)}
        return {"$class": [type(node).__module__, type(node).__name__], **values}
    if isinstance(node, np.generic):
        return node.item()
    arrays[name := f"array{len(arrays)}"] = node
    return {"$array": name}


def _restore(node: dict[str, Any], arrays: Any) -> Any:
    if "$array" in node:
        return arrays[node["$array"]]
    if "$class" not in node:
        return node
    module, name = node.pop("$class")
    kind = getattr(sys.modules.get(module), name, None)
    if not (module.startswith("surveil.") and isinstance(kind, type) and is_dataclass(kind)):
        raise UsageError(
            "A checkpoint is from another release. Delete the checkpoints folder, and start again."
        )
    return kind(**node)
