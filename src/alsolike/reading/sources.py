"""From paths, folders and DataFrames to tables. A file's first bytes tell its format, not its name."""

import gzip
import io
import os
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from alsolike.errors import InputError
from alsolike.kernels.nesting import deepest
from alsolike.reading import limits
from alsolike.reading.delimited import HEAD, Content, as_utf8, opened, read_delimited, whole
from alsolike.reading.headers import KNOWN, key
from alsolike.reading.options import Options
from alsolike.reading.parts import Parts, joined, whole_of
from alsolike.reading.table import Table, find_header, recognised

SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".gz", ".zip", ".xlsx", ".xls", ".ods"}
SUFFIXES |= {".json", ".jsonl", ".ndjson", ".parquet", ".pq"}


def members(source: Any) -> Iterator[tuple[Any, bool]]:
    """As `listed`, but with the parts of one Parquet table as one member."""
    groups: dict[object, list[tuple[Any, bool]]] = {}
    for place, (member, in_folder) in enumerate(listed(source)):
        groups.setdefault(whole_of(member) or place, []).append((member, in_folder))
    for group, found in groups.items():
        files, in_folders = zip(*found, strict=True)
        yield from ((one, all(in_folders)) for one in (files if isinstance(group, int) else joined(files)))


def listed(source: Any) -> Iterator[tuple[Any, bool]]:
    """Each file or DataFrame of a source, and whether it was only found in a folder."""
    if isinstance(source, list | tuple) and not (source and isinstance(source[0], dict)):
        for part in source:
            yield from listed(part)
    elif not isinstance(source, str | os.PathLike):
        yield source, False
    elif re.match(r"[\w+]+://|.*\bpassword\s*=", str(source)):  # never echoed: it may hold a password
        raise InputError(
            "A URL is not a file. For a database, add --sql 'SELECT ...'; otherwise download it."
        )
    elif (path := Path(source).expanduser()).is_dir():
        files = [
            file for file in sorted(path.rglob("*")) if _is_data(file.relative_to(path)) and file.is_file()
        ]
        if not files:
            raise InputError(f"The folder {path} holds no CSV, xlsx, JSON Lines or Parquet file.")
        yield from ((file, True) for file in files)
    else:
        yield path, False


def _is_data(path: Path) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    return path.suffix.lower() in SUFFIXES and not hidden and path.stem.lower() not in ("readme", "license")


def tables(member: Any, options: Options, wanted: Collection[str] = KNOWN) -> list[Table]:
    """The tables of a file, archive or DataFrame. The `wanted` headers pick a workbook's sheet."""
    if isinstance(member, Parts):
        with _reading(member.name, "Parquet"):
            room = sum(limits.unpacked(file.stat().st_size) for file in member.files)
            return [_parquet(member.name, member.form, member.scan(), room)]
    if not isinstance(member, Path):
        return [Table.of("the table", "DataFrame", _frame(member))]
    try:
        content = member if member.is_file() else member.read_bytes()  # a pipe can be read only once
        return _parse(member.name, content, options, wanted)
    except FileNotFoundError:
        raise InputError(f"There is no file {member}. Check the path.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile):
        raise InputError(f"{member} is damaged or cut short. Download or export it again.") from None
    except OSError as error:
        raise InputError(f"{member} cannot be read: {error.strerror}.") from None


def _parse(
    name: str, content: Content, options: Options, wanted: Collection[str], depth: int = 0
) -> list[Table]:
    named = {key(str(header)) for header in options.columns.values() if not str(header).isdigit()}
    known = KNOWN | (named - {""})
    with opened(content) as file:
        magic = file.read(16)
        room = limits.unpacked(file.seek(0, os.SEEK_END))
    if magic.startswith((b"\x1f\x8b", b"PK\3\4")) and depth:
        raise InputError(f"{name} is an archive inside an archive. Unpack it first.")
    if magic.startswith(b"\x1f\x8b"):
        return _parse(name, _gunzip(name, content, room), options, wanted, depth + 1)
    if magic.startswith(b"PK\3\4"):
        with opened(content) as file, zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > room:
                raise _too_large(name, room)
            if {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
                _refuse_vast_sheets(name, archive)
                return [_workbook(name, content, options, known, wanted)]
            inner = [entry for entry in sorted(archive.namelist()) if _is_data(Path(entry))]
            if not inner or any(entry.flag_bits & 1 for entry in archive.infolist()):
                raise InputError(f"{name} holds no table that can be opened. Unpack it first.")
            parts = (
                _parse(f"{name}/{part}", archive.read(part), options, wanted, depth + 1) for part in inner
            )
            return [table for part in parts for table in part]
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        return [_workbook(name, content, options, known, wanted)]
    if magic.startswith(b"PAR1"):
        with _reading(name, "Parquet"):
            return [_parquet(name, "Parquet", pl.scan_parquet(content, glob=False), room)]
    if magic.startswith(b"SQLite format 3"):
        raise InputError(f"{name} is a SQLite database. Say what to read: --sql 'SELECT * FROM orders'.")
    content, encoding = as_utf8(name, content, options.encoding)
    with opened(content) as file:
        start = file.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip()
    if re.match(rb'\{\s*["}]|\[\s*[\[{\]]', start):
        return [_json(name, whole(content).removeprefix(b"\xef\xbb\xbf"))]
    if re.match(rb"(?i)<(\?xml|!doctype|html)|%PDF", start):
        raise InputError(f"{name} is a web page or a document, not a table. Export it as CSV or xlsx.")
    return [read_delimited(name, content, encoding, known)]


@contextmanager
def _reading(name: str, form: str) -> Iterator[None]:
    """Replace a parser's error, which may quote cells."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(f"{name} is not valid {form}: it may be cut short. Export it again.") from None


def _parquet(name: str, form: str, rows: pl.LazyFrame, room: int) -> Table:
    if rows.select(pl.len()).collect().item() * limits.PARQUET_ROW > room:  # from its metadata
        raise _too_large(name, room, "split it, or save it as CSV")
    return replace(Table.of(name, form, rows), columnar=True)


def _gunzip(name: str, content: Content, room: int) -> bytes:
    plain = io.BytesIO()
    with opened(content) as file, gzip.open(file) as packed:
        while block := packed.read(limits.MIB):
            if plain.write(block) and plain.tell() > room:
                raise _too_large(name, room)
    return plain.getvalue()


def _too_large(name: str, room: int, fix: str = "unpack it first") -> InputError:
    return InputError(
        f"{name} expands to more than its limit of {room // limits.MIB:,} MiB. If that is right, {fix}."
    )


def _json(name: str, text: bytes) -> Table:
    if deepest(np.frombuffer(text, np.uint8)) > limits.NESTING:
        raise InputError(
            f"{name} nests deeper than the limit of {limits.NESTING} levels. Flatten its records."
        )
    if b"NaN" in text or b"Infinity" in text:  # not JSON, but Python writes them
        text = re.sub(rb'("(?:[^"\\]|\\.)*+")|NaN|-?Infinity', lambda found: found[1] or b"null", text)
    text = _unwrapped(text)
    if text.lstrip().startswith(b"["):
        if b'"line_items"' in text:
            with suppress(ValueError, msgspec.DecodeError):
                text = msgspec.json.encode(_lines_only(msgspec.json.decode(text)))
        with _reading(name, "JSON"):
            return Table.of(name, "JSON", pl.read_json(text, infer_schema_length=None))
    try:
        return Table.of(name, "JSON Lines", pl.read_ndjson(text, infer_schema_length=None), "record")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(
            f"{name}{_first_broken(text)}: JSON Lines needs one whole object per line."
        ) from None


def _unwrapped(text: bytes) -> bytes:
    """The records of an API's answer, such as {"orders": [...]}."""
    if re.match(rb'\s*\{\s*"\w+"\s*:\s*\[\s*\{', text):
        with suppress(ValueError, msgspec.DecodeError):
            (records,) = msgspec.json.decode(text, type=dict[str, msgspec.Raw]).values()
            return bytes(records)
    return text


def _lines_only(value: Any) -> Any:
    """Orders without their other lists: WooCommerce's `meta_data` holds values that fit no one type."""
    if isinstance(value, dict):
        kept = (name for name in value if name == "line_items" or not isinstance(value[name], list))
        return {name: _lines_only(value[name]) for name in kept}
    return list(map(_lines_only, value)) if isinstance(value, list) else value


def _first_broken(text: bytes) -> str:
    for number, line in enumerate(io.BytesIO(text), 1):
        try:
            msgspec.json.decode(line.strip() or b"{}", type=dict)
        except (msgspec.DecodeError, UnicodeError):
            return f", line {number}"
    return " changes the shape of its records"


def _refuse_vast_sheets(name: str, archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away could take all the memory."""
    for part in (part for part in archive.namelist() if part.startswith("xl/worksheets/sheet")):
        text = archive.read(part)
        last = re.match(rb'<row [^>]*?r="(\d+)"', text[text.rfind(b"<row ") :][:500])
        wide = re.search(rb'<c r="[A-Z]{3}', text)  # somewhere from column AAA to the last, the 16,384th
        if last and wide and 16_384 * int(last[1]) > limits.SHEET_CELLS:
            raise InputError(
                f"{name} has a sheet that is too wide for its length. Delete stray cells, or save it as CSV."
            )


def _workbook(
    name: str, content: Content, options: Options, known: Collection[str], wanted: Collection[str]
) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(whole(content))
        if options.sheet and options.sheet not in book.sheet_names:
            raise InputError(f"{name} has no sheet {options.sheet!r}, only {', '.join(book.sheet_names)}.")
        sheets = {
            sheet: book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for sheet in ([options.sheet] if options.sheet else book.sheet_names)
        }
    except fastexcel.FastExcelError:
        raise InputError(f"{name} is damaged or locked with a password. Save it again as xlsx.") from None
    found = []
    for sheet, cells in sheets.items():
        rows = cells.head(HEAD).cast(pl.String).fill_null("").rows()
        if any(map(any, rows)):
            start, headers, headed = find_header(rows, known)
            form = "workbook" if len(book.sheet_names) == 1 else f"sheet {sheet}"
            found.append(Table(name, form, headers, cells.slice(start).lazy(), headed, first=start + 1))
    if not found:
        raise InputError(f"{name} is empty. Export it again.")
    best = max(found, key=lambda table: recognised(table.headers, wanted))
    if len(alike := [table.form for table in found if table.keys == best.keys and table.headed]) > 1:
        raise InputError(f"{name} has the same columns on {' and '.join(alike)}. Choose one with --sheet.")
    return best


def _frame(source: Any) -> pl.DataFrame | pl.LazyFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source
    if type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
        index_is_data = any(source.index.names) or source.index.dtype.kind not in "iu"
        source = source.reset_index(drop=not index_is_data, allow_duplicates=True)
        return pl.DataFrame([_from_pandas(str(header), column) for header, column in source.items()])
    try:
        if isinstance(source, list | tuple):
            return pl.DataFrame(source, infer_schema_length=None, strict=False)
        if isinstance(source, dict) or hasattr(source, "__arrow_c_stream__"):
            return pl.DataFrame(source, strict=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        pass
    raise InputError(
        f"Cannot read a {type(source).__name__}. Give a path, or a Polars, pandas or Arrow table."
    )


def _from_pandas(header: str, column: Any) -> pl.Series:
    if column.dtype == object or (column.dtype.kind == "O" and not hasattr(column.array, "__arrow_array__")):
        cells = column.astype(object).where(column.notna(), None)  # of any mix of types
        return pl.Series(header, [cell if cell is None else as_text(cell) for cell in cells], pl.String)
    return pl.Series(header, column, nan_to_null=True)


def as_text(cell: object) -> str:
    """A Python value as a file would have it."""
    if isinstance(cell, list | tuple | set | np.ndarray):
        return "|".join(map(str, cell))
    return cell.hex() if isinstance(cell, bytes) else str(cell)
