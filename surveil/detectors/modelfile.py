"""Trained arrays on disk: a versioned `.npz` file that is checked on load and never unpickled."""

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, Self, cast, get_args, get_type_hints

import numpy as np

from surveil.core.arrays import Array
from surveil.core.secrets import public_path
from surveil.errors import ModelError

FORMAT_VERSION = 4
"""Earlier formats lack fields that have a default."""


class Stored:
    """Base of a dataclass whose fields are numbers, arrays, or other `Stored` dataclasses, perhaps None."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    shapes: ClassVar[Mapping[str, tuple[int | str, ...]]] = {}
    """The shape of each array field. A name stands for a size that must be the same throughout."""

    def is_sound(self) -> bool:
        """Whether the values are safe for kernels, which check no bounds."""
        return True

    def save(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, format=FORMAT_VERSION, **self._flatten(""))
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as arrays:
                if (version := int(arrays["format"])) not in range(1, FORMAT_VERSION + 1):
                    raise ModelError(
                        f"{path}: the model has format {version}, and this surveil reads up to "
                        f"{FORMAT_VERSION}. "
                        "Upgrade surveil."
                    )
                return cls._assemble(arrays, "")
        except (FileNotFoundError, NotADirectoryError) as error:
            raise ModelError(
                f"{public_path(path.parent)}: no {path.name} there. Give a folder that "
                "`surveil train` wrote for this detector, or for an ONNX file, --detector yolo."
            ) from error
        except PermissionError as error:
            raise ModelError(f"{path}: cannot read the model: {error.strerror}.") from error
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise ModelError(f"{path}: the model is damaged. Copy it or train it again.") from error

    def _flatten(self, prefix: str) -> dict[str, Any]:
        arrays = {}
        for field in fields(self):
            value, name = getattr(self, field.name), prefix + field.name
            if value is not None:
                arrays.update(value._flatten(name + ".") if isinstance(value, Stored) else {name: value})
        return arrays

    @classmethod
    def _assemble(cls, arrays: Mapping[str, Array], prefix: str) -> Self:
        values: dict[str, Any] = {}
        sizes: dict[str, int] = {}
        hints = get_type_hints(cls)
        for field in fields(cls):
            name, kind = field.name, hints[field.name]
            is_stored = any(f"{key}.".startswith(f"{prefix}{name}.") for key in arrays)
            if not is_stored and field.default is not MISSING:
                continue
            if isinstance(kind, UnionType):
                kind = get_args(kind)[0]
            if is_dataclass(kind):
                values[name] = cast(Any, kind)._assemble(arrays, f"{prefix}{name}.")
                continue
            array, shape = arrays[prefix + name], cls.shapes.get(name, ())
            wanted = tuple(
                sizes.setdefault(size, found) if isinstance(size, str) else size
                for size, found in zip(shape, array.shape, strict=True)
            )
            if array.shape != wanted or not np.isfinite(array).all():
                raise ValueError(name)
            values[name] = array if shape else kind(array)
        stored = cls(**values)
        if not stored.is_sound():
            raise ValueError(prefix)
        return stored
