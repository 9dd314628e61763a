"""The store's tables, in SQL that SQLite and PostgreSQL both read. Times are seconds since 1970."""

from alsolike.errors import InputError
from alsolike.service.store.database import Session

# Each entry takes the schema one version on. Add to the end, and never edit a released one.
MIGRATIONS = [
    """
    CREATE TABLE alsolike_state (
        key TEXT NOT NULL, key_check TEXT NOT NULL,
        catalog BIGINT NOT NULL, erasures BIGINT NOT NULL, round BIGINT NOT NULL
    );
    CREATE TABLE alsolike_events (
        person TEXT NOT NULL, item TEXT NOT NULL, kind SMALLINT NOT NULL,
        time DOUBLE PRECISION NOT NULL, received DOUBLE PRECISION NOT NULL,
        order_id TEXT, session TEXT, rating DOUBLE PRECISION, quantity DOUBLE PRECISION,
        price DOUBLE PRECISION, value DOUBLE PRECISION, event_id TEXT, list TEXT
    );
    CREATE INDEX alsolike_events_person ON alsolike_events (person, (kind > 2), time);
    CREATE UNIQUE INDEX alsolike_events_once ON alsolike_events (event_id, item, kind)
        WHERE event_id IS NOT NULL;
    CREATE INDEX alsolike_events_list ON alsolike_events (list) WHERE list IS NOT NULL;
    CREATE TABLE alsolike_links (
        person TEXT NOT NULL, guest TEXT NOT NULL, time DOUBLE PRECISION NOT NULL, PRIMARY KEY (person, guest)
    );
    CREATE INDEX alsolike_links_guest ON alsolike_links (guest);
    CREATE TABLE alsolike_changes (
        item TEXT NOT NULL, field TEXT NOT NULL, value TEXT NOT NULL,
        time DOUBLE PRECISION NOT NULL, version BIGINT NOT NULL, PRIMARY KEY (item, field)
    );
    CREATE INDEX alsolike_changes_version ON alsolike_changes (version);
    CREATE TABLE alsolike_lists (
        id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, person TEXT, route TEXT NOT NULL, placement TEXT,
        version TEXT NOT NULL, arm TEXT, first_rank INTEGER NOT NULL,
        items TEXT NOT NULL, sources TEXT NOT NULL, propensities TEXT NOT NULL
    );
    CREATE INDEX alsolike_lists_time ON alsolike_lists (time);
    CREATE INDEX alsolike_lists_person ON alsolike_lists (person) WHERE person IS NOT NULL;
    CREATE TABLE alsolike_showings (item TEXT PRIMARY KEY, shown BIGINT NOT NULL, settled BIGINT NOT NULL);
    CREATE TABLE alsolike_erasures (hash TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL);
    CREATE INDEX alsolike_erasures_time ON alsolike_erasures (time)
    """,
    """
    CREATE TABLE alsolike_exposures (
        person TEXT NOT NULL, experiment TEXT NOT NULL, arm TEXT NOT NULL, time DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (person, experiment, arm)
    );
    CREATE TABLE alsolike_arm_showings (
        experiment TEXT NOT NULL, arm TEXT NOT NULL, item TEXT NOT NULL, times BIGINT NOT NULL,
        PRIMARY KEY (experiment, arm, item)
    )
    """,
]
# Erased by their column `person`.
PERSONAL = ["alsolike_events", "alsolike_links", "alsolike_lists", "alsolike_exposures"]


def migrate(session: Session) -> None:
    session.rows("CREATE TABLE IF NOT EXISTS alsolike_schema (version INTEGER NOT NULL)")
    reached = session.rows("SELECT COALESCE(MAX(version), 0) FROM alsolike_schema")[0][0]
    if reached > len(MIGRATIONS):
        raise InputError(
            f"The store has schema {reached}, and this release knows {len(MIGRATIONS)}. Upgrade alsolike."
        )
    for version, script in enumerate(MIGRATIONS[reached:], reached + 1):
        for statement in script.split(";"):
            session.rows(statement)
        session.rows("INSERT INTO alsolike_schema VALUES (?)", version)
