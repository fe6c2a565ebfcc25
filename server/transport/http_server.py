"""The HTTP port."""

import asyncio
import logging
import threading
import time
from collections.abc import Coroutine
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from graphferry.server.protocols.open_inference.http import Routes
from graphferry.server.protocols.open_inference.service import Service
from graphferry.server.settings import Settings
from graphferry.server.transport import address
from graphferry.server.transport.security import Security


def _is_ours(record: logging.LogRecord) -> bool:
    """A caller's broken HTTP has had its answer, and is no event in the server's life."""
    return not (
        record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError)
    )


log = logging.getLogger(__name__)
log.addFilter(_is_ours)


class HttpServer:
    """Listens from the moment that it is made, on an event loop with a thread of its own."""

    def __init__(self, service: Service, security: Security, settings: Settings) -> None:
        listener = address.listen(settings.host, settings.http_port, "HTTP")
        self.address = address.join(*listener.getsockname()[:2])
        self._routes = Routes(service, security)
        application = self._routes.application(settings.max_request_bytes)
        self._runner = web.AppRunner(
            application, access_log=None, logger=log, shutdown_timeout=1, handler_cancellation=True
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="http", daemon=True)
        self._thread.start()
        self._run(self._runner.setup())
        self._run(
            web.SockSite(self._runner, listener, ssl_context=security.http_context, backlog=1024).start()
        )

    def drain(self, deadline: float) -> None:
        """Take only health checks from now on, and wait for the accepted calls until `deadline`."""
        self._run(self._drain(deadline))

    def close(self) -> None:
        self._run(self._runner.cleanup())
        self._run(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _drain(self, deadline: float) -> None:
        self._routes.is_draining = True
        while self._routes.open_calls and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    def _run(self, step: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(step, self._loop).result()
