"""Render self-contained HTML pages from one Jinja environment."""

import base64
import mimetypes
import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from celltaxa.io.atomic_write import write_text


def render_template(template: str, **context: Any) -> str:
    """Render `template`, a path relative to this directory, such as `cells/page.html.jinja`.

    It should extend `page.html.jinja`. Every value is escaped, so users' text stays text.
    """
    return _get_environment().get_template(template).render(context)


def write_page(template: str, path: str | Path, /, **context: Any) -> None:
    write_text(render_template(template, **context), path)


def to_data_url(image: Path) -> str:
    """Return the file `image` as a data URL."""
    content = base64.b64encode(image.read_bytes()).decode()
    return f"data:{mimetypes.guess_type(image)[0]};base64,{content}"


def get_versions(*packages: str) -> dict[str, str]:
    """Return the versions of celltaxa, Python and the named packages."""
    base_versions = {"celltaxa": version("celltaxa"), "Python": platform.python_version()}
    return base_versions | {name: version(name) for name in packages}


def format_percent(fraction: float) -> str:
    """Format `fraction`. Only exactly 0 and 1 are shown as 0% and 100%."""
    if 0 < fraction < 0.001:
        return "<0.1%"
    if 0.999 < fraction < 1:
        return ">99.9%"
    return (
        f"{fraction:.1%}" if 0 < fraction < 0.0995 or 0.995 <= fraction < 1 else f"{fraction:.0%}"
    )


def format_count(number: int, noun: str) -> str:
    """Return, for example, `1 cell` and `1,200 cells`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_list(names: Iterable[object], limit: int = 5, last: str = "and") -> str:
    """Return `a, b and c`, or for more than `limit` names, `a, b and 7 more`."""
    texts = [str(name) for name in names]
    if len(texts) > limit + 1:
        texts[limit:] = [f"{len(texts) - limit:,} more"]
    return f" {last} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def _format_field(value: object) -> object:
    if pd.isna(value):
        return ""
    return f"{value:.10g}" if isinstance(value, float) else value


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_percent=format_percent,
        format_count=format_count,
        format_list=format_list,
        format_number="{:,}".format,
        format_field=_format_field,
    )
    environment.globals["version"] = version("celltaxa")
    return environment
