"""Put the service together, and run it."""

import gc
import logging
import socket
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import uvicorn
from joblib import cpu_count

from shelflife.errors import InputError
from shelflife.model.file import read_with_bytes
from shelflife.model.random_checks import RandomChecks
from shelflife.model.trained import check_margin
from shelflife.service.admission import start_with
from shelflife.service.deciding import Decider
from shelflife.service.registry import Registry, Served
from shelflife.service.retraining.labelled import History, read_history
from shelflife.service.retraining.supervisor import Supervisor
from shelflife.service.retraining.triggers import NO_HISTORY, Triggers
from shelflife.service.store.database import Database
from shelflife.service.web.access import token_for
from shelflife.service.web.app import App
from shelflife.service.web.connections import ImpatientProtocol, allow_many_connections

logger = logging.getLogger("shelflife")


@dataclass(frozen=True)
class Settings:
    model: str
    store: str | None = None  # by default beside the model, so that two models never share one by accident
    margin: float = 0.0
    trusted: Collection[str] = ()
    history: History | None = None
    triggers: Triggers = Triggers()  # noqa: RUF009  (frozen)
    n_jobs: int | None = None  # for retraining; by default all cores but one
    check_seconds: float = 1.0
    check: str | None = None  # the share to draw for random checks


def build_app(settings: Settings, token: str | None = None) -> App:
    """Check all that can be checked, and only then let the model file into the store."""
    check_margin(settings.margin)
    if settings.n_jobs == 0:
        raise InputError("--n-jobs cannot be 0. Give the number of cores to retrain on, or -1 for all.")
    file, model = read_with_bytes(settings.model, settings.trusted)
    checks = RandomChecks.parse(settings.check, model.recipe)
    if settings.history:
        read_history(settings.history, Served(0, 0, 0, model, model))
    default_store = str(Path(settings.model).with_suffix(".db"))
    database = Database.open(default_store if settings.store is None else settings.store, create=True)
    database.claim_for_server()
    start_with(registry := Registry(database, settings.trusted), file, model)
    triggers = replace(settings.triggers, has_history=settings.history is not None)
    n_jobs = settings.n_jobs or max(cpu_count() - 1, 1)
    supervisor = Supervisor(registry, triggers, settings.history, n_jobs, settings.check_seconds)
    return App(Decider(registry, settings.margin, checks), supervisor, token)


def web_server(app: App) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        http=ImpatientProtocol,
        ws="none",
        lifespan="on",
        interface="asgi3",
        timeout_keep_alive=75,  # longer than most clients and proxies keep an idle connection
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)


def serve(settings: Settings, host: str, port: int, token_file: str | None) -> None:
    token = token_for(host, token_file)
    allow_many_connections()
    with _bound(host, port) as listener:  # first, so that a start that fails has changed nothing
        app = build_app(settings, token)
        served, shown_host = app.routes.registry.active(), f"[{host}]" if ":" in host else host
        origin = "a file" if served.version == served.family else f"retraining version {served.family}"
        logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
        logger.setLevel(logging.INFO)
        logger.info("Store: %s", app.routes.database.name)
        logger.info("Version %d is active, from %s.", served.version, origin)
        if settings.triggers.when_stale and not settings.history:
            logger.info(NO_HISTORY)
        logger.info("Status page: http://%s:%d/", shown_host, listener.getsockname()[1])
        gc.freeze()  # or each full collection walks all that the libraries hold, while requests wait
        web_server(app).run([listener])


def _bound(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {host} port {port}: {error}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
