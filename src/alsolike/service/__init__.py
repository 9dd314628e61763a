"""The HTTP service, and the store that it shares with `train --store` and `forget`.

Imports go down this table.

    server              runs the app, in one process or several
    web, console        the API's routes, and the pages for people
    upkeep              what a worker does between requests
    service             what each route does, with `arms` for experiments, `batching` and `metrics`
    learning, erasure   training with the store's events, and forgetting a user
    lists               a model and the store's state, made into answers
    editions            which saved version of a model may go live
    intake, messages    what requests hold, and what is kept of them
    store               the database that all workers share
    ledger              the key and the record of erasures, beside the model
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alsolike.service.web.app import create_app

__all__ = ["create_app"]


def __getattr__(name: str) -> Any:
    """On first use, so that training imports no web framework."""
    if name not in __all__:
        raise AttributeError(f"module 'alsolike.service' has no attribute {name!r}")
    from alsolike.service.web.app import create_app

    return create_app
