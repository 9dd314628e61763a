"""Running the app: in this process, or in several workers."""

import gc
import json
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import Any

import uvicorn
from starlette.applications import Starlette
from threadpoolctl import threadpool_limits
from uvicorn.supervisors import Multiprocess

from alsolike.errors import InputError
from alsolike.service.metrics import SHARED
from alsolike.service.service import Service, Setup
from alsolike.service.web.app import create_app
from alsolike.service.web.guard import KEY, is_loopback

log = logging.getLogger("alsolike.service")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": when, "level": record.levelname.lower(), "pid": record.process}
        line |= {"message": record.getMessage()} | getattr(record, "facts", {})
        return json.dumps(
            line | ({"trace": self.formatException(record.exc_info)} if record.exc_info else {})
        )


LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonLines}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"alsolike": {"handlers": [], "level": "INFO"}},
}


def serve(setup: Setup, host: str = "127.0.0.1", port: int = 8000, workers: int = 1) -> None:
    """Until SIGTERM or SIGINT, after which the requests under way are answered."""
    if not is_loopback(host) and not os.environ.get(KEY):
        raise InputError(f"Serving on {host} needs a key. Set {KEY} to a long random text.")
    config = uvicorn.Config(
        partial(_app, setup, workers > 1),
        factory=True,
        workers=workers,
        lifespan="on",
        ws="none",
        log_config=LOGGING,
        access_log=False,  # it would hold query strings
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than the usual proxies', so that they close first
        timeout_graceful_shutdown=20,
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn passes it on once it has shut down
    with ExitStack() as stack:
        if workers > 1:
            Service(setup).store.database.close()  # a mistake is reported once, here
            gc.collect()  # and the supervisor lets go of the model
            os.environ[SHARED] = stack.enter_context(tempfile.TemporaryDirectory(prefix="alsolike-metrics-"))
        else:
            config.load()
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = stack.enter_context(socket.create_server((host, port), family=family, backlog=2048))
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on {host}:{port} ({error}). Choose another --port.") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        log.info("listening", extra={"facts": {"url": url, "workers": workers}})
        if workers > 1:
            Multiprocess(config, sockets=[listener]).run()
        else:
            uvicorn.Server(config).run([listener])


def _app(setup: Setup, supervised: bool) -> Starlette:
    if supervised:
        threading.Thread(target=_follow_parent, daemon=True).start()
    threadpool_limits(1)  # requests are too small to share out
    app = create_app(setup.model, store=setup.store, config=setup.config, items=setup.items)
    gc.freeze()  # so that no request waits while the collector walks through the libraries
    return app


def _follow_parent() -> None:
    """A worker whose supervisor was killed would otherwise keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
