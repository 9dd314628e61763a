"""Text files: their encoding, their dialect and where their header is."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from alsolike.errors import InputError
from alsolike.reading import limits
from alsolike.reading.table import PREAMBLE, SURPLUS, Table, find_header, recognised, refuse_width

Content = Path | bytes  # a file that is large and plain stays on disk

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "latin_1"]
SEPARATORS = {",": "CSV", ";": "semicolons", "\t": "tabs", "|": "bars", "\x1f": "::", " ": "spaces"}
HEAD = 200  # lines that the dialect is told from


def opened(content: Content) -> BinaryIO:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def whole(content: Content) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content


def as_utf8(name: str, content: Content, encoding: str | None) -> tuple[Content, str]:
    """The text in UTF-8 with line feeds, and the encoding that it had."""
    with opened(content) as file:
        start = file.read(limits.MIB)
    telling = _telling_block(name, content)
    try:
        encoding = codecs.lookup(encoding or _encoding(name, telling)).name
        if encoding != "utf-8" or re.search(rb"\r[^\n]", start):
            text = whole(content).decode(encoding)
            content = text.replace("\r\n", "\n").replace("\r", "\n").encode()
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try --encoding utf-8 or cp1252.") from None
    except UnicodeError:
        raise _undecodable(name, encoding) from None
    return content, encoding


def _telling_block(name: str, content: Content) -> bytes:
    """The first run of whole lines that is more than ASCII, if any. Refuses overlong lines on the way."""
    telling = b""
    with opened(content) as file:
        while block := file.read(limits.MIB):
            rest = file.readline(limits.LINE)
            if len(rest) + len(block) - block.rfind(b"\n") > limits.LINE:
                raise InputError(
                    f"{name} has a line longer than the limit of {limits.LINE // limits.MIB} MiB. "
                    "Export it with one record per line."
                )
            if not telling and not (block.isascii() and rest.isascii() and b"\0" not in block[:4]):
                telling = block + rest
    return telling.removesuffix(b"\n") if len(telling) % 2 else telling  # UTF-16 comes in pairs of bytes


def _encoding(name: str, block: bytes) -> str:
    if not block:
        return "utf-8"
    from charset_normalizer import from_bytes

    # Left to itself it takes short Western texts for other code pages, and refuses unusual symbols.
    match = from_bytes(block, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False).best()
    if match is None:
        raise _undecodable(name, "any usual")
    return match.encoding


def _undecodable(name: str, encoding: str | None) -> InputError:
    return InputError(
        f"{name} is not {encoding} text. Name its encoding with --encoding, or save it as UTF-8."
    )


def read_delimited(name: str, content: Content, encoding: str, known: Collection[str]) -> Table:
    with opened(content) as file:
        lines = [line.decode("utf-8-sig", "replace") for line in islice(file, HEAD)]
    if sum(line.count("\0") > 0 and "\ufffd" not in line for line in lines) > max(10, len(lines) / 2):
        raise InputError(f"{name} is not a table. Give CSV, xlsx, JSON Lines or Parquet, or set --encoding.")
    lines = [line.replace("\0", "") for line in lines]
    if not any(line.strip(' \t\r\n,;"') for line in lines):
        raise InputError(f"{name} is empty. Export it again.")
    if sum("::" in line for line in lines) > 0.9 * len(lines) or (len(lines) < 20 and "::" in lines[0]):
        content, lines = (
            whole(content).replace(b"::", b"\x1f"),
            [line.replace("::", "\x1f") for line in lines],
        )
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE))
    separator = _separator(lines, known)
    reader = _reader(iter(lines), separator)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    refuse_width(name, max(map(len, rows)))
    start, headers, headed = find_header(rows, known)
    above = ends[start - 1] if start else 0
    schema = dict.fromkeys([*map(str, range(len(headers))), SURPLUS], pl.String)
    quoted = separator != "\x1f"

    def lenient() -> pl.LazyFrame:
        cells = _forgiving(name, content, separator, above, len(schema))
        return pl.DataFrame(cells, schema, orient="row").lazy()

    if any(f'{separator} "' in line.replace('""', "") for line in lines):
        frame = lenient()
    else:
        frame = pl.scan_csv(
            content,
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            skip_lines=above,
            schema=schema,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
            glob=False,
        )
    form = [SEPARATORS[separator], *[encoding] * (encoding != "utf-8")]
    decimal = None if separator == ";" else "."
    return Table(name, ", ".join(form), headers, frame, headed, "line", above + 1, decimal, lenient)


def _separator(lines: list[str], known: Collection[str]) -> str:
    present = [mark for mark in SEPARATORS if any(mark in line for line in lines[:PREAMBLE])]
    if "\x1f" in present:
        return "\x1f"
    if not present or (present == [" "] and recognised(lines[:1], known)):  # a single column
        return ","
    from clevercsv import Detector

    marks = [mark for mark in present if mark != " "] or present
    dialect = Detector().detect("".join(line[:2000] for line in lines[:PREAMBLE]), delimiters=marks)
    return (dialect and dialect.delimiter) or marks[0]


def _reader(lines: Iterator[str], separator: str, quoted: bool = True, strict: bool = False) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if quoted and separator != "\x1f" else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting, strict=strict)


def _forgiving(
    name: str, content: Content, separator: str, above: int, width: int, quoted: bool = True
) -> list[list[str | None]]:
    """Rows whose quotes Polars refuses: a 12" pizza, or a space before a quoted cell."""
    rows: list[list[str | None]] = []
    line = above + 1
    with io.TextIOWrapper(opened(content), "utf-8-sig") as file:
        reader = _reader(islice(file, above, None), separator, quoted, strict=True)
        try:
            for row in reader:
                rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
                line = above + reader.line_num + 1
        except UnicodeError:
            raise _undecodable(name, "UTF-8") from None
        except csv.Error:
            if quoted and separator in "\t|":  # such files often quote nothing
                return _forgiving(name, content, separator, above, width, quoted=False)
            raise InputError(
                f"{name}, line {line}: a quotation mark opens a cell and does not close it. "
                'Close it, and write a quotation mark inside a cell as "".'
            ) from None
    return rows
