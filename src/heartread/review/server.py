"""The review's web server: loopback only, and nothing without the token."""

import secrets
import socket
import webbrowser
from collections.abc import Awaitable, Callable
from importlib.resources import files
from threading import Thread

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from heartread.errors import InputError
from heartread.files import escaped
from heartread.report.colours import stylesheet
from heartread.report.page import render_page
from heartread.results.outputs import title_block
from heartread.review.routes import add_actions, add_views
from heartread.review.session import ReviewSession

HOST = "127.0.0.1"
_LARGEST_BODY = 10_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def serve(
    session: ReviewSession, port: int, open_browser: bool, announce: Callable[[str], object]
) -> None:
    """Until interrupted. With port 0, any free one is taken."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port} ({error.strerror}). Choose another."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{HOST}:{listener.getsockname()[1]}/"
    token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
    app = make_app(session, token, ticket if open_browser else None)
    announce(f"{address}?token={token}")
    if open_browser:  # other users can read a command line, so the browser's works only once
        Thread(target=webbrowser.open, args=[f"{address}?token={ticket}"], daemon=True).start()
    config = uvicorn.Config(app, ws="none", log_level="error", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


def make_app(session: ReviewSession, token: str, ticket: str | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    tickets = [ticket] if ticket else []

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        given = _token_of(request)
        length = request.headers.get("content-length", "0" * (request.method == "GET"))
        response: Response
        if request.headers.get("host", "").partition(":")[0] not in (HOST, "localhost"):
            response = _refusal(403, "This server answers only as 127.0.0.1 or localhost.")
        elif tickets and secrets.compare_digest(given, tickets[0].encode()):
            tickets.clear()
            response = RedirectResponse(f"/?token={token}")
        elif not secrets.compare_digest(given, token.encode()):
            response = _refusal(403, "Open the address that `heartread review` printed.")
        elif not length.isdecimal() or int(length) > _LARGEST_BODY:
            response = _refusal(413, "The request is too large.")
        else:
            response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    for kind in (InputError, OSError):
        app.add_exception_handler(kind, lambda _, error: _refusal(409, escaped(str(error))))
    _add_pages(app, session, token)
    add_views(app, session)
    add_actions(app, session)
    return app


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)


def _token_of(request: Request) -> bytes:
    """Scripts import each other by relative address, which keeps a path but drops a query."""
    _, *steps = request.scope["path"].split("/")
    in_path = steps[1] if len(steps) == 3 and steps[0] == "static" else ""
    return request.query_params.get("token", in_path).encode()


def _add_pages(app: FastAPI, session: ReviewSession, token: str) -> None:
    static = {file.name: file for file in (files("heartread.review") / "static").iterdir()}

    @app.get("/")
    def page() -> Response:
        return HTMLResponse(static["index.html"].read_text("utf-8").replace("TOKEN", token))

    @app.get("/static/{_}/review.css")
    async def style() -> Response:
        content = stylesheet() + static["review.css"].read_text("utf-8")
        return Response(content, media_type="text/css")

    @app.get("/static/{_}/{name}.js")
    async def script(name: str) -> Response:
        if (file := static.get(f"{name}.js")) is None:
            return _refusal(404, "There is no such script.")
        return Response(file.read_bytes(), media_type="text/javascript")

    @app.get("/report")
    def report() -> Response:
        analysis = session.whole_analysis()
        patient = title_block(analysis.recording, session.outputs)
        return HTMLResponse(render_page(analysis, escaped(session.name), patient))
