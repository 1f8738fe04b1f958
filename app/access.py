"""Who may use an HTTP server: one aiohttp middleware, shared by the worker and the desk.

    application.middlewares.append(Access(bind_host, token=settings.api_token).guard)

Health and metrics are open to all. A server on loopback needs no credentials (unless it has passwords), but then
answers only to a loopback name, which defeats DNS rebinding. Any other server needs credentials, and refuses
everybody when it has none. No server lets another site's page change anything.
"""

import hmac
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/metrics"})
READING_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})

# Set on each admitted request: the name that signed in, "api" for the token, or "local" on loopback.
CALLER = web.RequestKey("caller", str)


@dataclass(frozen=True)
class Access:
    bind_host: str
    token: str | None = field(default=None, repr=False)
    passwords: Mapping[str, str] = field(default_factory=dict, repr=False)
    setting: str = "CARDWATCH_API_TOKEN"  # What a refusal tells the operator to set.

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in OPEN_PATHS:
            return await handler(request)
        if request.method not in READING_METHODS and _is_from_another_site(request):
            return _refuse(403, "a page of another site may not send this request")

        if caller := self._identify(request.headers.get("Authorization", "")):
            request[CALLER] = caller
        elif is_loopback(self.bind_host) and not self.passwords:
            if not is_loopback(_without_port(request.headers.get("Host", ""))):
                return _refuse(403, "this server listens on loopback: address it as localhost or 127.0.0.1")
            request[CALLER] = "local"
        elif self.token or self.passwords:
            challenge = 'Basic realm="cardwatch", charset="UTF-8"' if self.passwords else 'Bearer realm="cardwatch"'
            return _refuse(401, "credentials are missing or wrong", {"WWW-Authenticate": challenge})
        else:
            return _refuse(403, f"this server listens beyond loopback and has no credentials: set {self.setting}")
        return await handler(request)

    def _identify(self, authorization: str) -> str | None:
        scheme, _, credentials = authorization.partition(" ")
        if scheme.lower() == "bearer":
            return "api" if _matches(credentials, self.token) else None
        if scheme.lower() == "basic":
            try:
                name, _, password = b64decode(credentials, validate=True).decode().partition(":")
            except ValueError:
                return None
            return name if _matches(password, self.passwords.get(name)) else None
        return None


def is_loopback(host: str) -> bool:
    """Tell whether a name or address means this machine, without asking DNS."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _is_from_another_site(request: web.Request) -> bool:
    """Browsers send one of these headers with every write, and no page can forge them. Programs send neither."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")


def _matches(offered: str, secret: str | None) -> bool:
    return bool(secret and hmac.compare_digest(offered.encode(errors="replace"), secret.encode(errors="replace")))


def _refuse(status: int, reason: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.json_response({"error": reason}, status=status, headers=headers)
