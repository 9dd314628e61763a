"""Items and users as sparse vectors of words, labels and binned numbers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from alsolike.data.ids import Ids, factorize
from alsolike.data.sparse import Sparse, pair_keys
from alsolike.kernels.executor import run, spans
from alsolike.kernels.jit import Doubles, Floats

# Columns that say nothing of what an item is like. Stock and cost change without the item changing.
BOOKKEEPING = {"item", "user", "group", "image", "url", "stock", "cost", "listed", "fee", "sold"}
BOOKKEEPING |= {"offered", "available", "alias"}
PROSE = {"title", "description"}
EMPHASIS = {"title": 1.0, "category": 1.0, "tags": 1.0, "description": 0.7, "brand": 0.5, "price": 0.3}
OTHER = 0.5  # the emphasis of any other attribute
BINS = 8
# Scripts without spaces are read a character at a time.
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w--\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2,}"


@dataclass(frozen=True)
class Features:
    """TF-IDF over a frozen vocabulary. Each column is scaled alone, so a long text cannot drown a label."""

    columns: tuple[str, ...]
    edges: tuple[Doubles, ...]  # per column, where its numbers change bin; empty for text
    terms: Ids
    rarity: Floats  # per term
    matrix: Sparse  # a unit-length row for each row of the table

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Features":
        columns = tuple(column.name for column in table if _telling(column))
        if not columns:
            nothing = Ids(pl.Series([], dtype=pl.String))
            return cls((), (), nothing, np.empty(0, np.float32), Sparse.empty(len(table), 0))
        edges = tuple(_edges(table[name]) for name in columns)
        found = _terms(table, columns, edges)
        terms = Ids.of(*(column.names for column in found))
        holders = sum(np.bincount(terms.numbers(f.names), f.rows.column_counts(), len(terms)) for f in found)
        rarity = np.log1p(len(table) / np.asarray(holders)).astype(np.float32)
        return cls(columns, edges, terms, rarity, _weigh(found, terms, rarity, len(table)))

    def transform(self, table: pl.DataFrame) -> Sparse:
        """Vectors for other rows. Terms outside the vocabulary are passed over."""
        return _weigh(_terms(table, self.columns, self.edges), self.terms, self.rarity, len(table))

    def fits(self, rows: int) -> bool:
        return self.matrix.fits(rows, len(self.terms)) and self.rarity.shape == (len(self.terms),)


def _telling(column: pl.Series) -> bool:
    """Whether a column can show two rows to be alike. Links and serial codes cannot."""
    if column.name in BOOKKEEPING or column.null_count() == len(column):
        return False
    if column.name in EMPHASIS or column.dtype == pl.List(pl.String):
        return True
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.n_unique() > 1
    return column.dtype == pl.String and 1 < column.n_unique() <= max(20, len(column) / 2)


def _edges(column: pl.Series) -> Doubles:
    if not column.dtype.is_numeric():
        return np.empty(0)
    numbers = column.cast(pl.Float64).drop_nulls().drop_nans().to_numpy()
    return np.unique(np.quantile(numbers, np.linspace(0, 1, BINS + 1), method="nearest"))


@dataclass(frozen=True)
class Found:
    """The terms of one column."""

    names: pl.Series
    rows: Sparse  # each row's distinct places in `names`
    emphasis: float

    @classmethod
    def of(cls, column: pl.Series, edges: Doubles) -> "Found":
        """A text that many rows share is split only once."""
        cells, cell = factorize(column) if column.dtype == pl.String else (column, np.arange(len(column)))
        terms = _split(cells, edges).to_frame("term").with_row_index("cell").explode("term")
        terms = terms.filter(pl.col("term") != "")
        names, term = factorize(terms["term"])
        keys = np.sort(pair_keys(terms["cell"].to_numpy(), term))
        keys = keys[np.diff(keys, prepend=-1) != 0]
        entries = (keys >> 32).astype(np.int32), keys.astype(np.int32), np.ones(len(keys), np.float32)
        rows = Sparse.of(*entries, (len(cells), len(names))).take(cell.astype(np.int32))
        names = names if column.name in PROSE else f"{column.name}=" + names
        return cls(names, rows, EMPHASIS.get(column.name, OTHER))

    def weighed(self, terms: Ids, rarity: Floats) -> Sparse:
        number = terms.numbers(self.names)[self.rows.columns]
        known = Sparse(self.rows.offsets, number, self.rows.values, len(terms)).where(number >= 0)
        return _scaled(known.with_values(rarity[known.columns]), self.emphasis)


def _terms(table: pl.DataFrame, columns: tuple[str, ...], edges: tuple[Doubles, ...]) -> list[Found]:
    return [Found.of(table[name], cuts) for name, cuts in zip(columns, edges, strict=True) if name in table]


def _split(column: pl.Series, edges: Doubles) -> pl.Series:
    """A list of terms for each cell."""
    cell = pl.first()
    terms: pl.Expr
    if len(edges):  # a number names the edges on both sides of it, so neighbouring bins overlap
        number = cell.cast(pl.Float64, strict=False)
        below = pl.sum_horizontal(number >= edge for edge in edges).cast(pl.Int32)
        if np.array_equal(edges, [0, 1]) or (len(edges) == 1 and edges[0] == 0):  # a flag tells only when set
            terms = pl.when(number != 0).then(pl.concat_list(pl.lit("1")))
        else:
            terms = pl.when(number.is_not_null()).then(
                pl.concat_list(below, below + 1).cast(pl.List(pl.String))
            )
    elif column.dtype == pl.List(pl.String):
        terms = cell.list.eval(pl.element().str.to_lowercase())
    elif column.name in PROSE:  # "cups" and "cup" are one word
        words = cell.cast(pl.String).str.to_lowercase().str.replace_all(r"(\w{2}[^\Ws])s\b", "${1}")
        terms = words.str.extract_all(WORD)
    else:  # each level of "Camping > Tents" is a term
        terms = cell.cast(pl.String).str.to_lowercase().str.replace_all(r"\s*>\s*", ">").str.split(">")
    return column.to_frame().select(terms).to_series()


def _weigh(found: list[Found], terms: Ids, rarity: Floats, rows: int) -> Sparse:
    """A word of both the title and the description gets the sum."""
    parts = [column.weighed(terms, rarity) for column in found] or [Sparse.empty(rows, len(terms))]

    def block(span: tuple[int, int]) -> Sparse:
        some = [part.span(*span) for part in parts]
        keys = np.concatenate([pair_keys(part.rows, part.columns) for part in some])
        keys, place = np.unique(keys, return_inverse=True)
        sums = np.bincount(place, np.concatenate([part.values for part in some])).astype(np.float32)
        shape = span[1] - span[0], len(terms)
        return _scaled(Sparse.of((keys >> 32).astype(np.int32), keys.astype(np.int32), sums, shape), 1)

    return Sparse.stack(run(block, spans(rows, 4096)))


def _scaled(rows: Sparse, length: float) -> Sparse:
    return rows.divided(np.sqrt(rows.with_values(rows.values**2).row_sums()) / length)
