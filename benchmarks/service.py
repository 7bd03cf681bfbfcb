"""Throughput and latency of `shelflife serve`, beside FastAPI with LightGBM, and with a million decisions.

    python benchmarks/service.py [--store postgresql://...]

The rows are simulated. One client process keeps 16 loopback connections busy for six seconds a server.
"""

import argparse
import asyncio
import json
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from shelflife import AdaptiveClassifier, read_table, save
from shelflife.simulation import inspection_line

CONNECTIONS, ROUNDS, SECONDS = 16, 4, 1.5
LINE = inspection_line(20_000, drift=0)
FEATURES = LINE.drop("inspected_at", "package", "verdict")
ROWS = FEATURES.head(1000).to_dicts()


def run_peer(port, path):
    """What one would write first: it decides with one booster, and stores nothing."""
    import uvicorn
    from fastapi import FastAPI
    from lightgbm import LGBMClassifier

    table = read_table(path) if path else FEATURES.with_columns(label=LINE["verdict"])
    features, texts = table.drop("label"), table.drop("label").select(pl.col(pl.String))
    codes = {column.name: {text: code for code, text in enumerate(column.unique())} for column in texts}
    numbers = features.with_columns(pl.col(name).replace_strict(own) for name, own in codes.items())
    booster = LGBMClassifier(n_jobs=1, verbose=-1).fit(numbers.to_numpy(), table["label"].to_numpy())
    names, classes = features.columns, booster.classes_.tolist()
    app = FastAPI()
    app.get("/healthz")(lambda: "ok")

    @app.post("/v1/decisions")
    def decide(case: dict):
        row = case["features"]
        values = [codes[name].get(row[name]) if name in codes else row[name] for name in names]
        return {"id": case["id"], "label": classes[booster.predict_proba(np.array([values], float)).argmax()]}

    uvicorn.run(app, port=port, log_level="error")


@contextmanager
def running(*arguments):
    """Start Python with these arguments and a free port. Yields a client of it."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    process = subprocess.Popen([sys.executable, "-W", "ignore", *arguments, "--port", str(port)])
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
            for _ in range(600):
                with suppress(httpx.TransportError):
                    if client.get("/healthz").is_success:
                        break
                assert process.poll() is None, "the server stopped"
                time.sleep(0.1)
            yield client
    finally:
        process.terminate()
        process.wait()


async def keep_asking(port, rows, until, latencies):
    """Raw HTTP: a full client is slower than the server. Random ids are the worst case for the index."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = b"POST /v1/decisions HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    while time.perf_counter() < until:
        body = json.dumps({"id": uuid.uuid4().hex, "features": rows[len(latencies) % len(rows)]}).encode()
        sent = time.perf_counter()
        writer.write(b"%scontent-length: %d\r\n\r\n%s" % (head, len(body), body))
        reply = await reader.readuntil(b"\r\n\r\n")
        assert reply.startswith(b"HTTP/1.1 200"), reply
        await reader.readexactly(int(reply.partition(b"content-length:")[2].partition(b"\r")[0]))
        latencies.append(time.perf_counter() - sent)
    writer.close()


def measure(clients, rows=ROWS):
    """The servers take turns, so that a slow spell of the machine falls on all of them."""

    async def load(port, times):
        until = time.perf_counter() + SECONDS
        await asyncio.gather(*(keep_asking(port, rows, until, times) for _ in range(CONNECTIONS)))

    latencies = {name: [] for name in clients}
    for _ in range(ROUNDS):
        for name, client in clients.items():
            asyncio.run(load(client.base_url.port, latencies[name]))
    for name, times in latencies.items():
        median, slow = 1000 * np.percentile(times, [50, 99])
        rate = len(times) / (ROUNDS * SECONDS)
        print(f"{name:42} {rate:7,.0f} a second, median {median:.1f} ms, p99 {slow:.1f} ms")


def fill(client, decisions):
    """Store decisions in batches, and label half of each batch."""
    verdicts = LINE["verdict"].head(len(ROWS)).to_list()
    for _ in range(decisions // len(ROWS)):
        cases = [{"id": uuid.uuid4().hex, "features": row} for row in ROWS]
        client.post("/v1/decisions", json=cases).raise_for_status()
        labels = [{"id": case["id"], "label": label} for case, label in zip(cases, verdicts, strict=True)]
        client.post("/v1/labels", json=labels[::2]).raise_for_status()


def compare_models(table, models):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as servers:
        clients = {
            f"{table.stem}: FastAPI and LightGBM": servers.enter_context(running(__file__, "--table", table))
        }
        for model in models:
            arguments = ("-m", "shelflife", "serve", model, "--store", Path(folder, f"{model.name}.db"))
            clients[model.name] = servers.enter_context(running(*arguments))
        measure(clients, read_table(table).drop("label").head(1000).to_dicts())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", help="the URL of an empty PostgreSQL database, to measure as well")
    parser.add_argument("--table", type=Path, help="instead, send this table's rows; its class is in `label`")
    parser.add_argument("--models", type=Path, nargs="+", help="the model files to serve for --table")
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.port:
        run_peer(arguments.port, arguments.table)
        return
    if arguments.table:
        compare_models(arguments.table, arguments.models)
        return
    with tempfile.TemporaryDirectory() as folder, ExitStack() as servers:
        model = Path(folder, "model.shelf")
        save(AdaptiveClassifier(costs={"defect": 10}).fit(FEATURES, LINE["verdict"]), model)

        def serve(store):
            return servers.enter_context(running("-m", "shelflife", "serve", model, "--store", store))

        large = serve(Path(folder, "large.db"))
        fill(large, 1_000_000)
        clients = {
            "FastAPI and LightGBM, storing nothing": servers.enter_context(running(__file__)),
            "shelflife, SQLite, empty": serve(Path(folder, "empty.db")),
            "shelflife, SQLite, a million stored": large,
        }
        if arguments.store:
            clients["shelflife, PostgreSQL, empty"] = serve(arguments.store)
        measure(clients)
        seconds = large.get("/").raise_for_status().elapsed.total_seconds()
        print(f"With a million stored, the status page took {seconds:.2f} s.")


if __name__ == "__main__":
    main()
