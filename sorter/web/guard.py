"""Who may ask: only by one of this PC's names, only from the page itself, and only a user or password that is known."""

import base64
import hashlib
import hmac
import logging
import re
import secrets
import socket
import time
from dataclasses import dataclass
from ipaddress import ip_address

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sorter.config.web import Web
from sorter.plant.peers import may_drive, owner_of

log = logging.getLogger(__name__)

# Trusted types make the browser refuse any string that a script would turn into markup.
CONTENT_POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'"
)
HEADERS = {
    "Content-Security-Policy": CONTENT_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]+)?")
_PROXIED = ("forwarded", "x-forwarded-for", "x-real-ip")
_MAY_BE_OPEN = ("/health", "/metrics")
_FREE_GUESSES, _LONGEST_WAIT_S, _FORGET_S = 5, 60, 900
_MOST_GUESSERS = 100

_NOT_THIS_USER = """\
This user of the PC may not drive the sorter. In the line file, name one of the user's groups in
`supervision.control_group`, or set `web.password`. Then restart the daemon.

本机的当前用户无权操作分选机。请在产线文件的 `supervision.control_group` 中填写该用户所在的组，
或设置 `web.password`，然后重启控制程序。
"""  # noqa: RUF001


@dataclass
class _Guesses:
    count: int = 0
    last: bytes = b""
    at_s: float = 0

    @property
    def wait_s(self) -> float:
        pause_s: int = 0 if self.count < _FREE_GUESSES else 2 ** min(self.count - _FREE_GUESSES + 1, 10)
        return self.at_s + min(pause_s, _LONGEST_WAIT_S) - time.monotonic()


class Screens:
    """Marks a browser that has given the password, so that its wrong tries are counted apart from its address's.

    The mark admits nobody: the password is still asked.
    """

    def __init__(self) -> None:
        self._key = secrets.token_bytes()

    def new_mark(self) -> str:
        return self._signed(secrets.token_hex(4))

    def name_in(self, mark: str) -> str | None:
        name = mark.partition(".")[0]
        return name if hmac.compare_digest(mark.encode(), self._signed(name).encode()) else None

    def _signed(self, name: str) -> str:
        return f"{name}.{hmac.digest(self._key, name.encode(), 'sha256').hex()}"


class Password:
    """HTTP Basic, with any user's name. Browsers keep it for this port alone, which they would not do for a cookie."""

    def __init__(self, password: str) -> None:
        self._digest = hashlib.sha256(password.encode()).digest()
        self._guessers: dict[str, _Guesses] = {}

    def refusal(self, authorization: str, who: str, screen: str | None = None) -> Response | None:
        challenge = {"WWW-Authenticate": 'Basic realm="sorter", charset="UTF-8"'}
        scheme, _, encoded = authorization.partition(" ")
        try:
            given = base64.b64decode(encoded).partition(b":")[2] if scheme.lower() == "basic" else b""
        except ValueError:
            given = b""
        if not given:
            return PlainTextResponse("Give the password of `web.password`, with any user name.", 401, challenge)
        if screen:
            who = f"the screen {screen}"
        elif who not in self._guessers and len(self._guessers) >= _MOST_GUESSERS:
            self._forget_old()
            who = "all others"
        guesses, digest = self._guessers.get(who, _Guesses()), hashlib.sha256(given).digest()
        if (wait_s := guesses.wait_s) > 0:
            seconds = str(int(wait_s) + 1)
            return PlainTextResponse(f"Too many wrong passwords. Wait {seconds} s.", 429, {"Retry-After": seconds})
        if hmac.compare_digest(digest, self._digest):
            return None
        if digest != guesses.last:  # a page that was left open with an old password is not guessing
            self._forget_old()
            count = guesses.count + 1 if who in self._guessers else 1
            self._guessers[who] = _Guesses(count, digest, time.monotonic())
            log.warning("A wrong password came from %s.", who)
        return PlainTextResponse("The password is wrong.", 401, challenge)

    def _forget_old(self) -> None:
        since_s = time.monotonic() - _FORGET_S
        self._guessers = {who: guesses for who, guesses in self._guessers.items() if guesses.at_s > since_s}


class Guard:
    def __init__(self, app: ASGIApp, settings: Web, control_group: str | None) -> None:
        self._app, self._settings, self._group = app, settings, control_group
        self._password = Password(settings.password.get_secret_value()) if settings.password else None
        self._screens, self._cookie = Screens(), f"sorter-screen-{settings.port}"
        own = socket.gethostname().lower()
        self._names = {"localhost", *settings.names, *(() if settings.is_local else (own, f"{own}.local"))}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
                if mark:
                    headers.append("Set-Cookie", f"{self._cookie}={mark}; Path=/; HttpOnly; SameSite=Strict")
            await send(message)

        request = Request(scope)
        screen = self._screens.name_in(request.cookies.get(self._cookie, ""))
        refusal = self._other_site(request) or self._other_user(request, screen)
        gave_password = self._password and not refusal and scope["path"] not in _MAY_BE_OPEN
        mark = self._screens.new_mark() if gave_password and not screen else None
        await (refusal or self._app)(scope, receive, send_guarded)

    def _other_site(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        if not self._is_own(host):
            return PlainTextResponse("The sorter is not known by this name. Add the name to `web.names`.", 403)
        origin_is_own = headers.get("origin", f"http://{host}").lower() in (f"http://{host}", f"https://{host}")
        site_is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        is_link = (request.method, request.scope["path"], headers.get("sec-fetch-dest")) == ("GET", "/", "document")
        if not origin_is_own or not (site_is_own or is_link):
            return PlainTextResponse("Other web sites may not use the sorter.", 403)
        # No other site can send this type without asking first, even from a browser that sends neither header above.
        if request.method == "POST" and headers.get("content-type", "").partition(";")[0].strip() != "application/json":
            return PlainTextResponse("Send application/json.", 415)
        return None

    def _is_own(self, host: str) -> bool:
        """Any site can point a name of its own at this PC, but it cannot be served from this PC's address."""
        if not (match := _HOST.fullmatch(host)):
            return False
        try:
            return ip_address(match[1] or match[2]).is_loopback or not self._settings.is_local
        except ValueError:
            return match[2] in self._names

    def _other_user(self, request: Request, screen: str | None) -> Response | None:
        path, peer = request.scope["path"], request.client
        if path == "/health" or (path == "/metrics" and self._settings.open_metrics):
            return None
        uid = owner_of(peer, request.scope["server"]) if peer else None
        known = may_drive(uid, self._group) and not any(name in request.headers for name in _PROXIED)
        if known and (self._password is None or path == "/metrics"):
            return None
        if self._password is None or peer is None:
            return PlainTextResponse(_NOT_THIS_USER, 403)
        who = peer.host if uid is None else f"user {uid} of this PC"
        return self._password.refusal(request.headers.get("authorization", ""), who, screen)
