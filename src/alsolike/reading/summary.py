"""What was understood of the data, for `inspect`. It holds no personal data."""

import msgspec
import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.feedback import Kind
from alsolike.reading.cells import FULL_NAME
from alsolike.reading.checks import fee_names, unlisted
from alsolike.reading.headers import is_personal
from alsolike.reading.report import SHOWN, File, Report, count, printable, some

Lines = list[tuple[str, str]]
OUTSIZED = 20  # times the events of the median user, and five times those of all but the top hundredth


class OutsizedUser(msgspec.Struct, frozen=True):
    user: str
    events: int


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    files: list[File]
    events: int
    kinds: dict[str, int]
    users: int
    items: int  # ids that have an event
    products: int  # with the catalogue's, and counting variants as one
    available: int  # products that lists can show
    orders: int
    sessions: int
    profiles: int
    first: str | None  # UTC
    last: str | None
    undated: int
    sparsity: float  # the share of user and product pairs with no event
    rating_scale: tuple[float, float] | None
    guest_events: int
    guest_baskets: int
    returns: int
    cancellations: int
    unmatched_returns: int
    skipped: int
    events_not_in_catalog: int
    items_not_in_catalog: list[str]  # the few with most events
    fees: list[str]
    outsized_users: list[OutsizedUser]
    notes: list[str]

    @classmethod
    def of(cls, data: Dataset, report: Report) -> "Summary":
        events, catalog, missing = data.events, data.catalog, unlisted(data)
        tally = np.bincount(data.histories.kind, minlength=len(Kind)).tolist()
        first, last = (None if np.isnan(at) else _written(at) for at in data.period)
        users, pairs = len(data.users), data.tastes.pairs
        distinct = {
            name: events[name].drop_nulls().n_unique()
            for name in ("item", "order", "session")
            if name in events
        }
        return cls(
            files=report.files,
            events=len(events),
            kinds={kind.name.lower(): tally[kind] for kind in Kind if tally[kind]},
            users=users,
            items=distinct["item"],
            products=len(catalog),
            available=int(catalog.available.sum()),
            orders=distinct.get("order", 0),
            sessions=distinct.get("session", 0),
            profiles=0 if data.profiles is None else len(data.profiles),
            first=first,
            last=last,
            undated=int(np.isnan(data.histories.time).sum()),
            sparsity=1 - len(pairs.columns) / (len(pairs) * len(catalog)),
            rating_scale=(data.feedback.low, data.feedback.high) if tally[Kind.RATING] else None,
            guest_events=events["user"].null_count(),
            guest_baskets=len(data.histories) - users,
            returns=tally[Kind.RETURN],
            cancellations=tally[Kind.CANCEL],
            unmatched_returns=int(data.tastes.unmatched_returns),
            skipped=sum(skip.rows for file in report.files for skip in file.skipped),
            events_not_in_catalog=int(missing["sold"].sum()),
            items_not_in_catalog=[printable(item) for item in missing["item"].head(SHOWN)],
            fees=fee_names(data),
            outsized_users=_outsized(data, report),
            notes=report.notes,
        )

    def sections(self) -> list[tuple[str, Lines]]:
        """Titled tables of (label, text) rows: one for each file, one for the data, and the notes."""
        files = [(f"{file.name} ({file.holds}; {file.form})", _about(file)) for file in self.files]
        notes = [("Notes", [("note", note) for note in self.notes])] if self.notes else []
        return [*files, ("Data", self._counts()), *notes]

    def _counts(self) -> Lines:
        kinds = ", ".join(f"{number:,} {kind}" for kind, number in self.kinds.items())
        undated = f"; {count(self.undated, 'event')} with no time" * bool(self.undated)
        undone = f"{count(self.returns, 'return')}, {count(self.cancellations, 'cancelled line')}"
        outsized = ", ".join(f"{one.user} ({one.events:,} events)" for one in self.outsized_users)
        missing = (
            f"{count(self.events_not_in_catalog, 'event')}, mostly of {', '.join(self.items_not_in_catalog)}"
        )
        rows = {
            "events": f"{self.events:,} ({kinds})",
            "users": f"{self.users:,}",
            "items": f"{self.items:,} with events; {count(self.products, 'product')}, "
            f"{self.available:,} can be shown",
            "orders": self.orders and f"{self.orders:,}",
            "sessions": self.sessions and f"{self.sessions:,}",
            "profiles": self.profiles and f"{self.profiles:,}",
            "dates": f"{self.first} to {self.last} (UTC){undated}" if self.first else "none",
            "ratings": self.rating_scale and "from {:g} to {:g}".format(*self.rating_scale),
            "sparsity": f"{self.sparsity:.2%} of user and product pairs have no event",
            "guests": f"{count(self.guest_events, 'event')} in {count(self.guest_baskets, 'basket')}",
            "returns": f"{undone}; {self.unmatched_returns:,} unmatched by a purchase",
            "not in the catalogue": self.events_not_in_catalog and missing,
            "fees, not products": some(self.fees, shown=30),
            "outsized users": outsized,
        }
        return [(label, text) for label, text in rows.items() if isinstance(text, str) and text]


def _written(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")


def _about(file: File) -> Lines:
    lines = [*file.columns.items(), ("attributes", ", ".join(file.attributes))]
    lines += [("not used", some(file.unused, shown=30)), ("rows", f"{file.rows:,}")]
    lines += [("skipped", f"{skip.rows:,}: {file.explain(skip)}") for skip in file.skipped]
    return [(label, text) for label, text in lines if text]


def _outsized(data: Dataset, report: Report) -> list[OutsizedUser]:
    """Likely wholesalers, robots or test accounts."""
    sizes = data.histories.lengths[: len(data.users)]
    if len(sizes) < 2:
        return []
    bar = max(OUTSIZED * np.median(sizes), 5 * np.quantile(sizes, 0.99, method="lower"))
    largest = [int(user) for user in np.argsort(-sizes, kind="stable")[:10] if sizes[user] > bar]
    columns = [file.columns.get("user", "") for file in report.files if file.holds == "events"]
    hidden = any(is_personal(header, about_people=True) for header in columns)
    hidden |= data.users.names.gather(largest).str.contains(FULL_NAME).any()
    return [
        OutsizedUser("(hidden)" if hidden else printable(data.users.names[user]), int(sizes[user]))
        for user in largest
    ]
