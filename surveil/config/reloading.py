"""Follows the config file while a command runs. Only shapes and rules are taken up."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator

from surveil.config.loading import config_from, read_text
from surveil.config.patterns import check_patterns
from surveil.config.settings import Camera, Config, names_file
from surveil.config.shapes import Named, Shapes
from surveil.errors import UsageError

log = logging.getLogger(__name__)


class LiveConfig:
    """`current` is replaced whole. `problem` says why the file is not in force, if it is not."""

    def __init__(self, config: Config, detectors: Iterable[str], sources: Iterable[Named] = ()) -> None:
        self.current, self.problem = config, ""
        self._detectors, self._sources, self._lock = list(detectors), list(sources), threading.Lock()
        self._exists = bool(config.file and config.file.exists())
        self._seen: str | None = None
        self._taken: str | None = None
        self._others: Config | None = None

    def text(self) -> str:
        """Empty for a file that has never been there."""
        file = self.current.file
        return read_text(file) if file and (self._exists or file.exists()) else ""

    def checked(self, text: str) -> Config:
        """The settings in force, with the shapes and rules of this text. It is checked as at the start."""
        assert self.current.file
        new = config_from(text, self.current.file, self._detectors)
        self._check_camera_names(new)
        config = self.current.model_copy(update={kind: getattr(new, kind) for kind in Shapes.model_fields})
        running = {receiver.name for receiver in config.notify}
        for name in (name for rule in config.rule for name in rule.notify or () if name not in running):
            raise UsageError(f'The receiver "{name}" is new, so it takes a restart.')
        check_patterns(config, self._sources, quietly=True)
        return config

    def refresh(self, at_once: bool = False) -> None:
        """A change counts once it has been seen twice, since an editor may be half way through saving it."""
        with self._lock:
            try:
                before, self._seen = self._seen, self.text()
                if self.current.file and self._seen != self._taken and (at_once or self._seen == before):
                    self._take(self._seen)
            except UsageError as error:
                problem = f"The config was not taken up, so the old settings stay. {error}"
                if problem != self.problem:
                    log.warning("%s", problem)
                self.problem, self._taken = problem, None

    def _check_camera_names(self, new: Config) -> None:
        """Refuse a config that renames or removes a running camera.

        The camera keeps its old name until a restart, so shapes and rules for the new name would miss it.
        """
        running_names = {name for name, _ in self._sources}
        new_sources = {camera.name: _resolve_source(camera) for camera in new.camera}
        for camera in (camera for camera in self.current.camera if camera.name in running_names):
            source = _resolve_source(camera)
            has_other_name = new_sources.get(camera.name) != source and source in new_sources.values()
            if has_other_name or camera.name not in new_sources:
                raise UsageError(
                    f'The running camera "{camera.name}" was renamed or removed, so it takes a restart.'
                )

    def _warn_of_detached_entries(self, config: Config) -> None:
        for source in self._sources:
            if detached := list(_find_detached_entries(self.current, config, source)):
                log.warning(
                    'These no longer apply to the running camera "%s": %s. Check `sources` if unintended.',
                    source[0],
                    ", ".join(detached),
                )

    def _take(self, text: str) -> None:
        config = self.checked(text)
        if config != self.current or self.problem:
            log.info("The shapes and rules in %s are in force.", config.file)
            self._warn_of_detached_entries(config)
            self.current = config
        others, self._others = self._others, self._others_of(text)
        if others not in (None, self._others):
            log.warning("Other changes to the config take a restart.")
        self._taken, self.problem, self._exists = text, "", self._exists or bool(text)

    def _others_of(self, text: str) -> Config:
        assert self.current.file
        return config_from(text, self.current.file, self._detectors).model_copy(update=dict(Shapes()))


def _resolve_source(camera: Camera) -> str:
    """A file's path is relative at the start if the config's was, and absolute on a reload."""
    source = camera.source.get_secret_value()
    return os.path.realpath(source) if names_file(source) else source


def _find_detached_entries(old: Config, new: Config, source: Named) -> Iterator[str]:
    """Yield each shape or rule that applied to `source` in `old`, and is in `new` but no longer applies."""
    old_shapes, new_shapes = old.shapes_for(source), new.shapes_for(source)
    for kind in Shapes.model_fields:
        other_names = {entry.name for entry in getattr(new, kind) if entry not in getattr(new_shapes, kind)}
        # Masks may share a name, so count the entries that have it.
        old_counts = Counter(entry.name for entry in getattr(old_shapes, kind))
        new_counts = Counter(entry.name for entry in getattr(new_shapes, kind))
        yield from (f'the {kind} "{name}"' for name in old_counts - new_counts if name in other_names)
