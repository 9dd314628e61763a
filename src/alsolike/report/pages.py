"""Templates in which users' text stays text."""

import re
from math import isfinite

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def environment(*packages: str) -> Environment:
    """Over the `templates` folder of each package, and then the shared one."""
    loader = ChoiceLoader([PackageLoader(package) for package in (*packages, "alsolike.report")])
    pages = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters.update(number=number, picture=picture)
    return pages


def number(value: float | None, form: str = ",") -> str:
    """By a format specification, with a true minus sign, and a dash for what is unknown."""
    if value is None or not isfinite(value):
        return "–"
    return format(value, form if value else form.removeprefix("+")).replace("-", "−")


def picture(address: object) -> str | None:
    """The address if it is that of a picture on the web, or holds one."""
    return address if isinstance(address, str) and re.match(r"(?i)https?://|data:image/", address) else None
