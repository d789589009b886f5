"""The templates, which the report and the web app share."""

import functools
import math
from importlib import resources

import jinja2

from surveil.core.times import spoken
from surveil.ui.web import charts
from surveil.ui.wording import counted

STATIC = resources.files("surveil.ui.web") / "static"
UNKNOWN = "\N{EN DASH}"


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader("surveil.ui.web", folder) for folder in ("templates", "static")]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"spoken": _spoken, "number": _number, "share": _share, "counted": counted}
    environment.globals |= {"moment": charts.moment, "BINS": charts.BINS}
    return environment


def _number(value: float | None, digits: int = 0) -> str:
    return UNKNOWN if value is None or math.isnan(value) else f"{value:,.{digits}f}"


def _spoken(seconds: float) -> str:
    return UNKNOWN if math.isnan(seconds) else spoken(seconds)


def _share(share: float) -> str:
    """Never rounded to all or to none."""
    return "under 1%" if 0 < share < 0.01 else f"{math.floor(100 * share + 1e-6)}%"
