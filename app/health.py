"""Liveness and readiness."""

from time import monotonic

from aiohttp import web

from app.startup import Startup
from tables.group import App

# A shard moves at least once a second, and gives up on a silent broker within a minute. A restore moves too.
STUCK_SECONDS = 120.0


class Health:
    def __init__(self, app: App, startup: Startup) -> None:
        self._app, self._startup = app, startup

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/healthz", self._liveness), web.get("/readyz", self._readiness)]

    def why_not_ready(self) -> str:
        """Return nothing when this worker is scoring every partition that it has been given."""
        if self._startup.waiting_for:
            return f"waiting for {self._startup.waiting_for}"
        if self._app.should_stop:
            return "stopping"
        if not self._app.tables.assigned:
            return "joining the consumer group"
        restoring = [shard.name for shard in self._app.tables.shards() if shard.active and not shard.owner]
        return f"restoring {', '.join(restoring)}" if restoring else ""

    async def _liveness(self, request: web.Request) -> web.Response:
        stuck = [shard.name for shard in self._app.tables.shards() if monotonic() - shard.progressed_at > STUCK_SECONDS]
        return _answer(f"no progress on {', '.join(stuck)}" if stuck else "")

    async def _readiness(self, request: web.Request) -> web.Response:
        return _answer(self.why_not_ready())


def _answer(trouble: str) -> web.Response:
    return web.Response(text=f"{trouble or 'ok'}\n", status=503 if trouble else 200)
