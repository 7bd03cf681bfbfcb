import os
import sqlite3
import stat
from contextlib import closing

import psycopg
import pytest

from shelflife import InputError
from shelflife.service.store import database
from shelflife.service.store.database import Database
from tests.service.helpers import cases_of, payments, serving, wait_for

SECRETS = [{"id": f"SECRET-{n}", "features": {"shop": "SECRET-SHOP"}} for n in range(2)]
IDS = ("--id", "SECRET-0", "--id", "SECRET-1")
FINISH = ("--before", "2000-01-01")


def holders(folder):
    # Closing a file drops this process's locks on it. No other process uses these stores.
    return [path.name for path in folder.glob("store.db*") if b"SECRET" in path.read_bytes()]


@pytest.mark.parametrize("which", [IDS, ("--before", "2200-01-01")])
def test_forgotten_rows_leave_the_files_beside_a_server(lite, tmp_path, shelflife, which):
    lite.decide(SECRETS)
    lite.decide([{"features": {"shop": "x" * 90_000}}] * 12)  # enough for a checkpoint
    assert "store.db" in holders(tmp_path)
    assert shelflife("forget", *which, "--store", tmp_path / "store.db")[0] == 0
    assert not holders(tmp_path)
    assert lite.decide({"id": "later", "features": {}})["id"] == "later"


def test_forget_says_so_when_a_reader_keeps_the_rows(model_file, tmp_path, shelflife, monkeypatch):
    with serving(model_file, store := tmp_path / "store.db") as client:
        client.decide(SECRETS)
    with closing(sqlite3.connect(store)) as reader:
        reader.executescript("BEGIN; SELECT * FROM shelflife_decisions")
        with monkeypatch.context() as patch:
            patch.setattr(database, "ERASING_SECONDS", 0.1)
            status, _, notes = shelflife("forget", *IDS, "--store", store)
        assert status == 2 and "Deleted 2 decisions and 0 labels, but copies may remain" in notes
        assert holders(tmp_path) and " ".join(FINISH) in notes
        reader.rollback()
        assert shelflife("forget", *FINISH, "--store", store)[0] == 0
        assert not holders(tmp_path)


@pytest.mark.filterwarnings("default:The store is too large")
def test_scraps_go_too_or_are_owned_up_to(model_file, tmp_path, shelflife, monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.2)
    monkeypatch.setattr(database, "_QUICK_REWRITE_BYTES", 0)
    with serving(model_file, store := tmp_path / "store.db") as client:
        client.decide(SECRETS)
        with client.registry.database.writing() as connection:  # leaves a copy where no row is
            connection.exec_driver_sql("PRAGMA secure_delete = OFF")
            connection.exec_driver_sql("CREATE TABLE moved AS SELECT * FROM shelflife_decisions")
            connection.exec_driver_sql("DELETE FROM moved WHERE seq = 1")
            connection.exec_driver_sql("DELETE FROM moved WHERE seq = 2")
        status, _, notes = shelflife("forget", *IDS, "--store", store)
        assert status == 0 and "stop the server" in notes and holders(tmp_path)
    assert shelflife("forget", *FINISH, "--store", store) == (0, "Deleted 0 decisions and 0 labels.\n", "")
    assert not holders(tmp_path)


def sampled(url):
    with psycopg.connect(url) as connection:
        return str(
            connection.execute("SELECT s::text FROM pg_stats s WHERE schemaname = 'public'").fetchall()
        )


@pytest.mark.parametrize("others", [0, 5])
def test_forgotten_rows_leave_the_statistics(model_file, postgres, shelflife, others):
    with serving(model_file, url := postgres.new_database()) as client:
        client.decide(SECRETS + cases_of(payments(others), "d"))
        client.label([{"id": case["id"], "label": "fraud"} for case in SECRETS])
        with psycopg.connect(url) as connection:
            connection.execute(
                'UPDATE shelflife_labels SET privileged = \'{"note": "SECRET-NOTE"}\'; ANALYZE'
            )
        assert all(secret in sampled(url) for secret in ("SECRET-0", "SECRET-SHOP", "SECRET-NOTE"))
        assert shelflife("forget", *IDS, "--store", url)[0] == 0
        assert "SECRET" not in sampled(url)
        client.feed(payments(3), "later")


def test_forget_says_so_when_it_may_not_renew_the_statistics(model_file, postgres, shelflife):
    with serving(model_file, url := postgres.new_database()) as client:
        client.decide(SECRETS + cases_of(payments(5), "d"))
    with psycopg.connect(url) as connection:
        connection.execute(
            "CREATE ROLE clerk LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO clerk; ANALYZE"
        )
    status, _, notes = shelflife("forget", *IDS, "--store", url.replace("tester", "clerk"))
    assert status == 2 and "may remain in pg_stats. Only the owner" in notes
    assert shelflife("forget", *FINISH, "--store", url)[0] == 0
    assert "SECRET" not in sampled(url)


def test_an_idle_server_empties_the_log_that_commands_fill(lite, tmp_path):
    with closing(Database.open(str(tmp_path / "store.db"))) as command:
        with command.writing() as connection:
            connection.exec_driver_sql("CREATE TABLE filler AS SELECT zeroblob(9000000) AS bytes")
        wait_for(lambda: (tmp_path / "store.db-wal").stat().st_size == 0, 20)
        with command.reading() as connection:
            assert connection.exec_driver_sql("SELECT length(bytes) FROM filler").scalar() == 9_000_000


def test_the_files_beside_a_store_get_its_owner_and_mode(tmp_path):
    (store := tmp_path / "store.db").touch()
    store.chmod(0o660)
    if os.geteuid() == 0:
        os.chown(store, 4321, 4321)
    with closing(Database.open(str(store), create=True)):
        found = [path.stat() for path in tmp_path.iterdir()]
    assert len(found) == 4
    assert {(own.st_uid, own.st_gid, stat.S_IMODE(own.st_mode)) for own in found} == {
        (store.stat().st_uid, store.stat().st_gid, 0o660)
    }


def test_a_lock_file_that_cannot_be_opened_stops_only_a_server(tmp_path):
    (tmp_path / "store.db-lock").symlink_to(tmp_path / "absent" / "lock")  # not even by root
    opened = Database.open(str(tmp_path / "store.db"), create=True)
    with closing(opened), pytest.raises(InputError, match=r"cannot write .*store.db-lock"):
        opened.claim_for_server()
