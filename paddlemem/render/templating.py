"""The one way that HTML and SVG are made, with everything escaped."""

import functools
import re
from pathlib import Path
from typing import Any

import jinja2

_INDENTATION = re.compile(r"^ +", re.MULTILINE)


class _UnindentingLoader(jinja2.FileSystemLoader):
    """Templates are indented to be read, but a cell's output is saved in notebooks, where size counts."""

    def get_source(self, environment: jinja2.Environment, template: str) -> Any:
        source, path, is_current = super().get_source(environment, template)
        return _INDENTATION.sub("", source), path, is_current


@functools.cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=_UnindentingLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )


def render(template: str, /, **values: object) -> str:
    # A path that is not valid UTF-8 holds lone surrogates, which no file or message can carry.
    return _environment().get_template(template).render(**values).encode(errors="replace").decode()
