import itertools
import os
import socket
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import event

from shelflife import InputError
from shelflife.service.retraining.attempt import retrain
from shelflife.service.store import database, log
from shelflife.service.store.database import VERSION_TABLE, Database
from shelflife.service.store.tables import metadata
from shelflife.service.web import connections
from tests.service.helpers import (
    PASSWORD,
    PGBOUNCER,
    cases_of,
    payments,
    pgbouncer,
    serving,
    serving_command,
    wait_for,
)

CASE = {"id": "a", "features": {"score": 1}}


def test_instances_that_start_together_migrate_to_the_declared_tables(store):
    with ThreadPoolExecutor(3) as pool:
        opened = list(pool.map(lambda _: Database.open(store, create=True), range(3)))
    with opened[0].reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
    with opened[0].writing() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(InputError, match="newer shelflife"):
        Database.open(store)
    for each in opened:
        each.close()


def test_sqlite_syncs_every_commit_and_keeps_its_file_private(lite, tmp_path):
    with lite.registry.database.reading() as connection:
        settings = [
            connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("journal_mode", "synchronous")
        ]
    assert settings == ["wal", 2]
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("store.db*")} == {0o600}


def test_files_that_are_no_store_are_left_alone(tmp_path):
    text, foreign = tmp_path / "rows.csv", tmp_path / "other.db"
    text.write_text("a,b\n" * 100)
    with closing(sqlite3.connect(foreign)) as connection:
        connection.execute("CREATE TABLE theirs (x)")
    for path, words in [(text, "not a database"), (foreign, "another program")]:
        before = path.read_bytes()
        with pytest.raises(InputError, match=words):
            Database.open(str(path), create=True)
        assert path.read_bytes() == before
    with pytest.raises(InputError, match="no store"):
        Database.open(str(tmp_path / "typo.db"))
    assert not (tmp_path / "typo.db").exists()


def test_no_message_repeats_a_password(tmp_path, shelflife):
    nowhere = f"?host={tmp_path}"  # an empty folder, with no socket in it
    for store in [
        f"postgresql://me:{PASSWORD}@/db{nowhere}",
        f"postgresql:///db{nowhere}&password={PASSWORD}",
        f"postgresql://me:a@{PASSWORD}@/db{nowhere}",
        f"postgresql://me:{PASSWORD}/db{nowhere}",
        f"postgresql:/me:{PASSWORD}@/db",
        f"mysql://me:{PASSWORD}@/db",
        f"user=me password={PASSWORD}",
    ]:
        status, output, notes = shelflife("status", "--store", store)
        assert status == 2 and PASSWORD not in output + notes


def test_a_locked_store_is_a_503_until_it_is_free(model_file, store, monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.2)
    with serving(model_file, store) as client:
        client.decide({"id": "before", "features": {}})
        with closing(Database(store)) as other, other.writing():
            for path, body in [("/v1/decisions", CASE), ("/v1/labels", {"id": "before", "label": "ok"})]:
                reply = client.post(path, json=body)
                assert (reply.status_code, reply.headers["retry-after"]) == (
                    503,
                    "1",
                ) and "lock" in reply.text
            assert client.get("/healthz").status_code == 503
            assert client.status()["decisions"] == 1
        client.decide(CASE)
        assert client.get("/healthz").status_code == 200


def test_a_full_store_is_a_503_and_keeps_what_it_answered(client):
    store = client.registry.database
    cases = cases_of(payments(1000), "d")
    client.decide(cases[:10])

    def limit(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")  # raised by SQLite to the present size

    if store.is_sqlite:
        event.listen(store.engine, "checkout", limit)
    else:
        with store.writing() as connection:
            connection.exec_driver_sql(
                "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
                "CREATE TRIGGER no_room AFTER INSERT ON shelflife_decisions EXECUTE FUNCTION refuse()"
            )
    reply = client.post("/v1/decisions", json=cases)
    assert reply.status_code == 503 and "full" in reply.json()["error"]
    assert client.status()["decisions"] == 10
    if store.is_sqlite:
        event.remove(store.engine, "checkout", limit)
        store.engine.dispose()
    else:
        with store.writing() as connection:
            connection.exec_driver_sql("DROP FUNCTION refuse CASCADE")
    assert len(client.decide(cases)) == client.status()["decisions"] == 1000


def test_the_service_outlives_a_crash_of_postgresql(model_file, postgres, caplog):
    with serving(model_file, postgres.new_database(), check_seconds=0.05) as client:
        before = client.decide(CASE)
        postgres.crash()
        try:
            replies = [
                client.post("/v1/decisions", json={"features": {}}),
                client.get("/"),
                client.get("/healthz"),
            ]
            assert [reply.status_code for reply in replies] == [503] * 3
            assert "shelflife_store_up 0.0" in client.get("/metrics").text
        finally:
            postgres.start()
        assert client.decide([CASE, {"features": {}}])[0] == before
        wait_for(lambda: client.get("/healthz").is_success)
        assert client.status()["decisions"] == 2
    assert "cannot be used" in caplog.text and PASSWORD not in caplog.text + "".join(r.text for r in replies)


def test_no_answered_decision_is_lost_to_a_kill_under_load(model_file, store, tmp_path):
    answered, numbers = [], itertools.count()

    def keep_asking():
        with suppress(httpx.TransportError):
            while (number := next(numbers)) < 5000:
                answered.append(client.decide({"id": number, "features": {}})["id"])

    with serving_command(model_file, tmp_path / "log", SHELFLIFE_STORE=store) as client:
        threads = [threading.Thread(target=keep_asking) for _ in range(6)]
        for thread in threads:
            thread.start()
        wait_for(lambda: len(answered) > 200)
        client.process.kill()
        for thread in threads:
            thread.join()
    with closing(Database.open(store)) as reopened, reopened.reading() as connection:
        assert log.find(connection, answered).keys() == set(answered)
    assert PASSWORD not in (tmp_path / "log").read_text()


def test_a_second_server_on_one_sqlite_file_is_refused(model_file, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.2)
    (tmp_path / "link.db").symlink_to(tmp_path / "store.db")
    with serving(model_file, tmp_path / "store.db") as client:
        for name in ("store.db", "link.db"):
            with pytest.raises(InputError, match="Another server"), serving(model_file, tmp_path / name):
                pass
        client.decide(CASE)
    with serving(model_file, tmp_path / "store.db") as client:
        assert client.status()["decisions"] == 1


def test_encodings_work_or_are_refused_on_opening(model_file, postgres, monkeypatch):
    foreign = {"id": "Łódź", "features": {"shop": "Łódź"}}
    with serving(model_file, postgres.new_database("SQL_ASCII")) as client:
        client.decide(foreign)
        assert client.get("/v1/decisions/Łódź").json()["features"] == foreign["features"]
    with pytest.raises(InputError, match="encoding LATIN1"):
        Database.open(latin := postgres.new_database("LATIN1"), create=True)

    monkeypatch.setattr(database, "_check_encoding", lambda *_: None)  # as the first release made its stores
    with serving(model_file, latin) as client, ThreadPoolExecutor(8) as pool:
        bodies = [foreign if at % 8 == 0 else {"features": {"shop": "Köln"}} for at in range(64)]
        replies = pool.map(lambda body: client.post("/v1/decisions", json=body).status_code, bodies)
        assert list(replies) == [422 if body is foreign else 200 for body in bodies]
        assert client.status()["decisions"] == 56 and client.status()["outage"] is None


@pytest.mark.usefixtures("without_quarantine")
def test_it_works_behind_pgbouncer_and_leaves_nothing_in_the_session(model_file, postgres):
    if not PGBOUNCER:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PgBouncer is not installed")
    with pgbouncer(postgres, postgres.new_database()) as url, serving(model_file, url) as client:
        with ThreadPoolExecutor(4) as pool:
            list(
                pool.map(
                    lambda at: (client.feed(payments(10, flipped=True, seed=at), f"{at}-"), client.status()),
                    range(30),
                )
            )
        assert retrain(client.registry, n_jobs=1).state == "switched"
        with psycopg.connect(url) as other:
            assert other.execute("SHOW lock_timeout").fetchone() == ("0",)
            assert other.execute("SELECT count(*) FROM pg_prepared_statements").fetchone() == (0,)


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"POST /v1/decisions HTTP/1.1\r\nHost: localhost\r\n",
        b"POST /v1/decisions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        b"Content-Length: 9\r\n\r\n{",
        b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\nGET /he",
    ],
)
def test_a_stalled_client_is_dropped_and_an_idle_one_is_not(lite, sent, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.3)
    address = "127.0.0.1", lite.base_url.port
    with socket.create_connection(address, 5) as idle, socket.create_connection(address, 3) as stalled:
        idle.sendall(request := b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        stalled.sendall(sent)
        while stalled.recv(1000):
            pass
        idle.sendall(request)
        received = b""
        while received.count(b'"ok"') < 2:
            more = idle.recv(1000)
            assert more
            received += more
