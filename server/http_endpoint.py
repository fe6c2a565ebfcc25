"""The HTTP port: the protocol's health routes."""

import asyncio
import threading
from http import HTTPStatus

from aiohttp import web

from graphferry.server import address
from graphferry.server.repository import Repository
from graphferry.server.settings import Settings


class HttpEndpoint:
    """Listens from the moment that it is made, on an event loop with a thread of its own."""

    def __init__(self, repository: Repository, settings: Settings) -> None:
        listener = address.listen(settings.host, settings.http_port, "HTTP")
        self.address = address.join(*listener.getsockname()[:2])
        self._runner = web.AppRunner(_application(repository), access_log=None, shutdown_timeout=1)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="http", daemon=True)
        self._thread.start()

        async def start() -> None:
            await self._runner.setup()
            await web.SockSite(self._runner, listener).start()

        asyncio.run_coroutine_threadsafe(start(), self._loop).result()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def _application(repository: Repository) -> web.Application:
    async def live(request: web.Request) -> web.Response:
        return _verdict(True)

    async def ready(request: web.Request) -> web.Response:
        return _verdict(repository.is_ready)

    async def model_ready(request: web.Request) -> web.Response:
        route = request.match_info
        return _verdict(repository.is_model_ready(route["name"], route.get("version", "")))

    application = web.Application()
    application.router.add_get("/v2/health/live", live)
    application.router.add_get("/v2/health/ready", ready)
    application.router.add_get("/v2/models/{name}/ready", model_ready)
    application.router.add_get("/v2/models/{name}/versions/{version}/ready", model_ready)
    return application


def _verdict(answer: bool) -> web.Response:
    """The protocol spells "no" as a 4xx status with no body."""
    return web.Response(status=HTTPStatus.OK if answer else HTTPStatus.BAD_REQUEST)
