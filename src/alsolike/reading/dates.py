"""Dates and times as people write them, one format per column. A time without a zone is taken as UTC."""

import re
from contextlib import suppress
from datetime import date

import polars as pl

from alsolike.errors import InputError
from alsolike.reading.cells import per_value, text
from alsolike.reading.headers import key

TIME = pl.Datetime("us")
SECOND, HOUR, DAY = 10**6, 3600 * 10**6, 86400 * 10**6
SPREADSHEET_1970 = 25569  # spreadsheets count days from the end of 1899
MONTHS = (
    "jan januar janv janvier enero ene january|feb februar fevr fevrier febrero february|"
    "mar marz mrz mars marzo march|apr avr avril abril abr april|may mai mayo|jun juni juin junio june|"
    "jul juli juil juillet julio july|aug aout agosto ago august|sep sept septembre septiembre september|"
    "oct okt oktober octobre octubre october|nov novembre noviembre november|"
    "dec dez dezember decembre diciembre dic december"
)
MONTH = {name: number for number, names in enumerate(MONTHS.split("|"), 1) for name in names.split()}
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10}
ZONES |= {"AEDT": 11, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
CLOCK = (
    r"(?i)T?(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?"
    rf"\s*(?P<zone>(?:{'|'.join(ZONES)})\b)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?\b)?"
)
LAYOUTS = [
    day + clock
    for day in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d")
    for clock in (
        " %H:%M:%S",
        "",
        " %H:%M",
        "T%H:%M:%S",
        "T%H:%M:%SZ",
        " %H:%M:%S%.f",
        "T%H:%M:%S%.f",
        "T%H:%M:%S%.fZ",
    )
] + ["%Y-%m-%dT%H:%M:%S%.f%:z", "%Y-%m-%d %H:%M:%S %z"]


def times(column: pl.Series, where: str, order: str | None) -> pl.Series:
    """Instants in UTC; null where a cell is not a date."""
    if column.dtype in (pl.Datetime, pl.Date):
        return column.dt.epoch("us").cast(TIME)
    if column.dtype.is_numeric():
        return _counted(column.cast(pl.Float64).fill_nan(None))
    cells = text(column)
    grouped = cells.str.contains(r"^\d{1,3}([., ]\d{3}){2,}$").fill_null(False)
    digits = cells.str.replace(",", ".", literal=True)
    if grouped.any():
        digits = cells.str.replace_all(r"\D", "").zip_with(grouped, digits)
    counts = digits.cast(pl.Float64, strict=False).fill_nan(None)
    if counts.count() > cells.count() / 2:
        return _counted(counts)
    cells = cells.str.normalize("NFKC")
    days = per_value(cells.str.replace(CLOCK, " "), lambda distinct: _days(distinct, where, order))
    return (days * DAY + per_value(cells.str.extract(CLOCK, 0), clocks)).cast(TIME)


def layout(sample: pl.Series, order: str | None) -> str | None:
    """A strptime layout that reads the sample just as `times` does, which is much faster."""
    with suppress(InputError):
        truth = times(sample, "", order)
        fits = (
            form
            for form in LAYOUTS
            if sample.to_frame().select(laid_out(pl.first(), form)).to_series().equals(truth)
        )
        # A sample of 01/01/2024 alone says nothing about the order of day and month in the other rows.
        if truth.count() and (
            sample.str.contains(r"^\d{4}").all() or (truth.dt.day() != truth.dt.month()).any()
        ):
            return next(fits, None)
    return None


def laid_out(cells: pl.Expr, form: str) -> pl.Expr:
    instants = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False).dt.epoch("us")
    return pl.when(instants > -12_000 * 10**12).then(instants).cast(TIME)  # %Y would take 24 for the year 24


def clocks(cells: pl.Series) -> pl.Series:
    """Microseconds from midnight UTC to a time of day; 0 for none, and null for an impossible one."""
    part = cells.str.extract_groups(CLOCK).struct.unnest()
    hour, minute, second, hours, minutes = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    zone = pl.col("zone").str.to_uppercase().replace_strict(ZONES, default=0, return_dtype=pl.Int64)
    ahead = zone + (hours + minutes / 60) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    since = ((hour - ahead) * HOUR + (minute * 60 + second) * SECOND).round().cast(pl.Int64)
    return part.select(pl.when(hour <= 24, minute < 60, second < 61).then(since)).to_series()


def _counted(counts: pl.Series) -> pl.Series:
    """Numbers as times. Their size tells 20231114 from a spreadsheet's days and from seconds since 1970."""
    usual = counts.filter(counts != 0).abs().median()
    size = usual if isinstance(usual, float) else 0
    for digits in (4, 6, 8, 12, 14):
        if 19 <= size / 10 ** (digits - 2) < 21:
            written = counts.cast(pl.Int64, strict=False).cast(pl.String) + "19700101000000"[digits:]
            instants = written.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
            if instants.count() > counts.count() / 2:
                return instants
    if counts.is_between(SPREADSHEET_1970, 3 * SPREADSHEET_1970).sum() > 0.9 * int((counts != 0).sum()):
        micros = ((counts - SPREADSHEET_1970) * 86400).round() * SECOND
    else:
        micros = counts * (SECOND if size < 1e11 else 1000 if size < 1e14 else 1 if size < 1e17 else 0.001)
    micros = micros.set(~micros.is_between(-1e16, 2.5e17).fill_null(False), None)  # about 1650 to 9900
    return micros.round().cast(pl.Int64).cast(TIME)


def _days(cells: pl.Series, where: str, order: str | None) -> pl.Series:
    """Days since 1970, in the one order of day, month and year that suits the column."""
    written = [(cell or "").strip(" ,") for cell in cells]
    readings = {
        way: [_day(cell, way) for cell in written] for way in ([order] if order else _orders(written))
    }
    way, best = max(readings.items(), key=lambda reading: len(written) - reading[1].count(None))
    for other, days in readings.items():
        pairs = list(zip(written, best, days, strict=True))
        lost = next((cell for cell, ours, theirs in pairs if ours is None and theirs is not None), None)
        if lost and other != "ymd":
            raise InputError(
                f"{where} mixes day-first and month-first dates, such as {lost}. "
                f"Export it again in one format, or keep only the dates that fit with --date-order {way}."
            )
        unsure = next((cell for cell, ours, theirs in pairs if ours != theirs), None)
        if unsure and days.count(None) <= best.count(None):
            raise InputError(
                f"{where}: no date settles the order of day and month in {unsure}, which is ambiguous. "
                f"Set --date-order {way} or --date-order {other}."
            )
    return pl.Series(best, dtype=pl.Int64)


def _orders(written: list[str]) -> list[str]:
    """The orders in use for dates that look like these: nobody puts the month first in 03.04.2024."""
    if any(re.fullmatch(r"\d\d-\d\d-\d\d", cell) for cell in written):
        return ["dmy", "mdy", "ymd"]
    dotted = [cell for cell in written if re.match(r"\d\d?\. ?\d", cell)]
    day_first = dotted and all(_day(cell, "dmy") or not _day(cell, "mdy") for cell in dotted)
    return ["dmy"] if day_first and not any("/" in cell for cell in written) else ["dmy", "mdy"]


def _day(cell: str, order: str) -> int | None:
    if len(cell) > 60:
        return None
    if re.fullmatch(r"\d{8}", cell):
        cell = f"{cell[:4]}-{cell[4:6]}-{cell[6:]}"
    parts = re.findall(r"\d+", cell)
    months = [MONTH[word] for word in map(key, re.findall(r"[^\W\d_]+", cell)) if word in MONTH]
    if months and len(parts) == 2:
        day, year = parts[::-1] if len(parts[0]) == 4 else parts
        month = str(months[-1])
    elif len(parts) != 3 or months:
        return None
    elif len(parts[0]) == 4 or order == "ymd":
        year, month, day = parts
    else:
        day, month, year = parts if order == "dmy" else (parts[1], parts[0], parts[2])
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        return (date(century + int(year), int(month), int(day)) - date(1970, 1, 1)).days
    except (ValueError, OverflowError):
        return None
