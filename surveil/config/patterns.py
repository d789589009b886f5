"""Notices `sources` patterns that fit nothing, so that a mistyped mask does not go unseen."""

import difflib
import logging
import re
from collections.abc import Collection, Sequence

from surveil.config.settings import Config
from surveil.config.shapes import Named, Shapes, names_source
from surveil.core.invisible import reveal_invisible
from surveil.errors import UsageError

NEAR = 0.75

log = logging.getLogger(__name__)


def check_patterns(config: Config, sources: Sequence[Named], quietly: bool = False) -> None:
    """Refuses a near miss of a configured camera's name. Says which shapes fit none of `sources` either."""
    cameras = {camera.name.casefold(): camera.name for camera in config.camera}
    known, idle = [*((name, None) for name in cameras.values()), *sources], []
    for kind in Shapes.model_fields:
        for entry in getattr(config, kind):
            unused = [each for each in entry.sources if not any(names_source(each, *name) for name in known)]
            for pattern in (each for each in unused if not re.search(r"\.\w{2,4}$|/", each)):
                if near := _near(pattern.casefold(), cameras):
                    raise UsageError(
                        f'The {kind} "{entry.name}" is for the source "{reveal_invisible(pattern)}", but no '
                        f'camera has that name. Did you mean "{reveal_invisible(cameras[near])}"?'
                    )
            # Beside one that fits, a pattern for files is no mistake.
            told = [
                each for each in unused if len(unused) == len(entry.sources) or not re.search(r"[*?./]", each)
            ]
            if told:
                patterns = ", ".join(repr(reveal_invisible(pattern)) for pattern in told)
                idle.append(f'the {kind} "{entry.name}" (for {patterns})')
    if quietly:
        return
    if idle:
        log.warning("These apply to nothing here, since their `sources` fit no name: %s.", "; ".join(idle))
    for rule in config.rule:
        own = [name for name in cameras.values() if rule.applies_to((name, None))]
        if own and rule.sources and not any(rule in config.shapes_for((name, None)).rule for name in own):
            place = rule.zone or rule.line
            log.warning(
                'The rule "%s" never fires: add %s to the `sources` of "%s".', rule.name, own[0], place
            )


def _near(pattern: str, cameras: Collection[str]) -> str | None:
    """One with another number is another channel, and one that goes on after the name is for its files."""
    for name in difflib.get_close_matches(pattern.strip("* "), cameras, len(cameras) or 1, NEAR):
        is_sibling = name != pattern and re.sub(r"[1-9]\d*", "1", name) == re.sub(r"[1-9]\d*", "1", pattern)
        if not is_sibling and not (pattern.startswith(name) and "*" in pattern):
            return name
    return None
