"""The console's templates. The report's package brings Matplotlib, so it is imported on first use."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    from alsolike.report.pages import environment

    return environment("alsolike.service.console")
