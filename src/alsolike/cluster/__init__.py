"""Shards on an existing Dask cluster.

Dask only runs tasks. What they read and write lies in a scratch folder that all machines share, so a worker
holds one task's data at a time, and a lost worker loses nothing but the tasks that it was running.
"""

from alsolike.cluster.connection import Cluster, connected
from alsolike.cluster.remote import Remote

__all__ = ["Cluster", "Remote", "connected"]
