import signal
import subprocess
import sys
from contextlib import closing

from sqlalchemy import Engine, event, func, select

from shelflife.service.store.database import Database
from shelflife.service.store.tables import decisions, labels
from tests.service.helpers import payments


def count(store, table):
    with closing(Database.open(store)) as database, database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_sigterm_within_a_write_stores_none_of_it(model_file, store, tmp_path, shelflife):
    payments(5).with_row_index("id").write_csv(rows := tmp_path / "rows.csv")

    def stop(_connection, _cursor, statement, *_):
        if statement.startswith(f"INSERT INTO {table.name}"):
            signal.raise_signal(signal.SIGTERM)

    for table, command in [
        (decisions, ("predict", model_file, rows, "--id", "id")),
        (labels, ("labels", rows)),
    ]:
        event.listen(Engine, "after_cursor_execute", stop)
        try:
            status, _, notes = shelflife(*command, "--store", store)
        finally:
            event.remove(Engine, "after_cursor_execute", stop)
        assert (status, count(store, table)) == (130, 0) and "Traceback" not in notes
        assert (shelflife(*command, "--store", store)[0], count(store, table)) == (0, 5)


UNTIDY = """
import atexit, logging, signal
from shelflife.cli import app, main

@app.command()
def untidy():
    atexit.register(signal.raise_signal, signal.SIGTERM)
    try:
        signal.raise_signal(signal.SIGTERM)
    finally:
        logging.getLogger("library").exception("Cleaning up failed.")
        raise AssertionError

main()
"""


def test_what_an_interruption_breaks_is_not_told():
    done = subprocess.run([sys.executable, "-c", UNTIDY, "untidy"], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (130, b"")
