"""The HTTP service, and the store that it shares with `train --store` and `forget`.

`routes` call a `Service`, which reads a `Snapshot` of a model and the `Store`. `upkeep` does the rest.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alsolike.service.app import create_app

__all__ = ["create_app"]


def __getattr__(name: str) -> Any:
    """On first use, so that training imports no web framework."""
    if name not in __all__:
        raise AttributeError(f"module 'alsolike.service' has no attribute {name!r}")
    from alsolike.service.app import create_app

    return create_app
