"""Order lines that are not products."""

import polars as pl


def is_fee(table: pl.DataFrame) -> pl.Expr:
    """Whether a catalogue row is postage, a fee, a discount or a gift card."""
    named = pl.col("title").str.contains(r"(?i)^(postage|shipping|discount|gift card)$").fill_null(False)
    return named | pl.col("fee").fill_null(False) if "fee" in table else named
