"""Servers on loopback, a throwaway PostgreSQL, and a simulated stream."""

import os
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psycopg

from shelflife.service.retraining.triggers import Triggers
from shelflife.service.server import Settings, build_app, web_server

PASSWORD = "hunter2-not-in-logs"
PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
QUIET = Triggers(when_stale=False)
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # plain HTTP needs none, and loading them is slow


def wait_for(condition, seconds=90):
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause := min(1.5 * pause, 0.2))
    return result


def payments(count, *, flipped=False, seed=0):
    """Simulated. When `flipped`, it is the low scores that are fraud, no longer the high ones."""
    rng = np.random.default_rng(seed)
    score = rng.normal(size=count).round(3)
    is_fraud = (-score if flipped else score) + 0.3 * rng.normal(size=count) > 0.8
    return pl.DataFrame(
        {
            "score": score,
            "amount": rng.uniform(1, 9, count).round(2),
            "shop": rng.choice(["web", "till", "phone"], count),
            "label": np.where(is_fraud, "fraud", "ok"),
        }
    )


def cases_of(table, prefix, label="label"):
    table = table.drop(label).with_columns(pl.selectors.temporal().cast(pl.String))
    return [{"id": f"{prefix}{n}", "features": row} for n, row in enumerate(table.to_dicts())]


def labels_of(table, prefix, label="label"):
    return [{"id": f"{prefix}{n}", "label": value} for n, value in enumerate(table[label])]


class Client(httpx.Client):
    def __init__(self, port):
        super().__init__(
            base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60, verify=NO_CERTIFICATES
        )

    def send_json(self, path, body):
        reply = self.post(path, json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def decide(self, body):
        return self.send_json("/v1/decisions", body)

    def label(self, body):
        return self.send_json("/v1/labels", body)

    def feed(self, table, prefix, label="label"):
        """Decide a table's rows, then label them."""
        decisions = self.decide(cases_of(table, prefix, label))
        self.label(labels_of(table, prefix, label))
        return decisions

    def status(self):
        return self.get("/v1/status").raise_for_status().json()

    def ended(self, number):
        wait_for(lambda: self.get(f"/v1/retrainings/{number}").json().get("state", "running") != "running")
        return self.get(f"/v1/retrainings/{number}").json()


@contextmanager
def serving(model, store, token=None, **settings):
    """The real server, on a thread. Its triggers are checked only when a test says so."""
    settings = {"triggers": QUIET, "n_jobs": 1, "check_seconds": 3600} | settings
    app = build_app(Settings(str(model), str(store), **settings), token)
    server = web_server(app)
    with socket.create_server(("127.0.0.1", 0)) as listener, Client(listener.getsockname()[1]) as client:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        client.registry, client.supervisor = app.routes.registry, app.routes.supervisor
        try:
            wait_for(lambda: server.started)
            yield client
        finally:
            client.close()
            server.should_exit = True
            thread.join()


@contextmanager
def serving_command(model, log, *options, **environment):
    """`shelflife serve` in a process of its own, which a test may kill."""
    command = [sys.executable, "-m", "shelflife", "serve", model, "--port", "0", *options]
    with log.open("w") as file:
        process = subprocess.Popen(command, stderr=file, stdout=file, env=os.environ | environment)
    try:
        wait_for(lambda: "http://" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        with Client(log.read_text().split("127.0.0.1:")[1].split("/")[0]) as client:
            client.process = process
            yield client
    finally:
        process.kill()
        process.wait()


class Postgres:
    """A cluster that listens only on a socket in its own temporary folder."""

    def __init__(self, binaries):
        self.binaries, self.folder = binaries, Path(tempfile.mkdtemp(prefix="shelflife-pg-"))
        self.user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self.databases = 0
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--username=tester", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
        self.start()

    @staticmethod
    def find_binaries():
        found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        return found and Path(found).parent

    def start(self):
        options = f"-c listen_addresses= -c unix_socket_directories={self.folder} -c fsync=off -p 5432"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def remove(self):
        self.crash()
        shutil.rmtree(self.folder)

    def new_database(self, encoding="UTF8"):
        self.databases += 1
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(
                f"CREATE DATABASE store{self.databases} ENCODING '{encoding}' TEMPLATE template0"
            )
        return self._url(f"store{self.databases}")

    def _url(self, name):
        return f"postgresql://tester:{PASSWORD}@/{name}?host={self.folder}&port=5432"

    def _run(self, program, *arguments):
        command = [self.binaries / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def pgbouncer(postgres, url):
    """The same database through one pooled session, which is handed on after every transaction."""
    folder, name = postgres.folder, url.partition("?")[0].rpartition("/")[2]
    (folder / "users").write_text(f'"tester" "{PASSWORD}"')
    (folder / "pool.ini").write_text(
        f"[databases]\n{name} = host={folder} port=5432\n[pgbouncer]\nlisten_addr =\nlisten_port = 6432\n"
        f"unix_socket_dir = {folder}\nauth_type = trust\nauth_file = {folder}/users\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    process = subprocess.Popen([PGBOUNCER, "--quiet", folder / "pool.ini"], user=postgres.user, cwd=folder)
    try:
        wait_for((folder / ".s.PGSQL.6432").exists, 10)
        yield url.replace("port=5432", "port=6432")
    finally:
        process.terminate()
        process.wait()
