"""Counts and times HTTP requests: one aiohttp middleware, shared by the worker and the desk."""

from time import monotonic

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client import Counter, Histogram


def measuring(requests: Counter, seconds: Histogram) -> Middleware:
    @web.middleware
    async def measure(request: web.Request, handler: Handler) -> web.StreamResponse:
        """Count a request under its route's pattern. Its path may hold a card id."""
        resource = request.match_info.route.resource
        route = resource.canonical if resource else "unknown"
        status, started = 500, monotonic()
        try:
            response = await handler(request)
            status = response.status
            return response
        except web.HTTPException as answer:
            status = answer.status
            raise
        finally:
            requests.labels(route, status).inc()
            seconds.labels(route).observe(monotonic() - started)

    return measure
