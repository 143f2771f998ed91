"""The application, and serving it."""

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version

import torch
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from hyperqa.flows.app.guard import MAX_JSON_BYTES, Guard, Json, is_loopback, refusal
from hyperqa.flows.app.routes import router
from hyperqa.tasks.asking.answering import Question
from hyperqa.tasks.asking.live import Live, NoModel
from hyperqa.tasks.report.page import APP_ASSETS, read_assets
from hyperqa.warehouse import UserError, Warehouse

MIN_TOKEN_CHARACTERS = 16
SHUTDOWN_SECONDS = 5
_MOST_FAULTS = 3
_PAGE = {
    "/": (read_assets(("app.html",), ".html"), "text/html"),
    "/app.js": (read_assets(APP_ASSETS, ".js"), "text/javascript"),
    "/app.css": (read_assets(APP_ASSETS, ".css"), "text/css"),
}
log = logging.getLogger("hyperqa")


async def _page(request: Request) -> Response:
    content, kind = _PAGE[request.scope["path"]]
    return Response(content, media_type=kind)


async def _refused(_: Request, error: Exception) -> Json:
    if isinstance(error, RequestValidationError):
        faults = [f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}" for fault in error.errors()]
        return refusal(422, "; ".join(faults[:_MOST_FAULTS]))
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    if isinstance(error, UserError):
        return refusal(409 if isinstance(error, NoModel) else 400, str(error))
    return refusal(500, "The app failed. Its log says why.")


def create_app(live: Live, token: str | None = None) -> Guard:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        live.close()

    app = FastAPI(
        title="hyperqa",
        version=version("hyperqa"),
        description="If the app has a token, send `Authorization: Bearer TOKEN`. A refusal is a 4xx with an `error`.",
        lifespan=lifespan,
        docs_url=None,  # these two pages load their scripts from elsewhere
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        default_response_class=Json,
        max_body_size=MAX_JSON_BYTES,
        exception_handlers=dict.fromkeys((RequestValidationError, HTTPException, UserError, Exception), _refused),
    )
    app.state.live = live
    app.include_router(router)
    for path in _PAGE:
        app.add_route(path, _page, include_in_schema=False)
    return Guard(app, token)


def _check_access(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise UserError(f"Other machines could reach {host}, so it needs a secret: set HYPERQA_TOKEN, or pass --token.")
    if token and not (len(token) >= MIN_TOKEN_CHARACTERS and all("!" <= letter <= "~" for letter in token)):
        raise UserError(f"A token has at least {MIN_TOKEN_CHARACTERS} characters, all ASCII and none a space.")


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from error
    # A reply is written in two parts, and the second would wait 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(store: Warehouse, run: str | None, host: str, port: int, token: str | None) -> None:
    _check_access(host, token)
    torch.set_num_threads(1)  # batches are small, and threads that wait for a busy core cost more than they save
    with _listening(host, port) as listener:
        live = Live(store, run)
        try:
            live.ask([Question("What is there?")]).result()  # so that the first caller waits for no loading
        except NoModel as error:
            if run:
                raise
            log.warning("%s", error)
        shown = f"[{host}]" if ":" in host else host
        log.info("Serving %s at http://%s:%d", store.root, shown, listener.getsockname()[1])
        config = uvicorn.Config(
            create_app(live, token),
            log_level="warning",  # an access log would hold names
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
