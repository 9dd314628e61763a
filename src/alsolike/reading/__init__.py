"""From the files that a shop has to a `Dataset`.

`sources` opens a file as a `Table` of raw cells, `exports` and `matrix` reshape the known layouts, `roles`
finds the columns, `rows` types them, `events` and `attributes` give them meaning, and `combining` joins them.
"""

from alsolike.reading.cells import canonical_id
from alsolike.reading.options import Options
from alsolike.reading.reader import (
    inspect,
    read,
    read_items,
    read_pairs,
    read_profiles,
    read_recent,
    read_users,
)
from alsolike.reading.summary import Summary
from alsolike.reading.writing import write

__all__ = [
    "Options",
    "Summary",
    "canonical_id",
    "inspect",
    "read",
    "read_items",
    "read_pairs",
    "read_profiles",
    "read_recent",
    "read_users",
    "write",
]
