"""The commands that run the service, or work on its store."""

import atexit
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from shelflife.cli.console import check_outputs, deliver, show, tell
from shelflife.cli.options import Check, Files, Margin, ModelFile, Reading, Trust, option, with_option_groups
from shelflife.errors import InputError

if TYPE_CHECKING:
    from shelflife.service.registry import Registry
    from shelflife.service.retraining.labelled import History
    from shelflife.service.store.database import Database

_EXTRA = ("alembic", "prometheus_client", "psycopg", "sqlalchemy", "starlette", "uvicorn")


def _store(help_text: str) -> typer.models.OptionInfo:
    return typer.Option(help=help_text, metavar="PATH|URL", envvar="SHELFLIFE_STORE", show_default=False)  # type: ignore[no-any-return]


Store = Annotated[str, _store("The store of `shelflife serve` or `predict`: a file or postgresql://…")]
OptionalModel = Annotated[
    str | None, typer.Argument(metavar="[MODEL.shelf]", help="A model file.", show_default=False)
]
HistoryFiles = Annotated[
    list[str] | None, option("The original training table, to retrain on as well. Repeatable.", "FILE")
]
Approve = Annotated[
    bool, option("Keep each candidate in shadow until `promote`.", None, "--approve", panel="Retraining")
]


@with_option_groups
def serve(
    model: ModelFile,
    reading: Reading,
    store: Annotated[str | None, _store("An SQLite file or postgresql://… Default: MODEL.db.")] = None,
    host: Annotated[
        str, option("Default: 127.0.0.1. Beyond loopback, a token is needed.", "ADDRESS")
    ] = "127.0.0.1",
    port: Annotated[int, option("Default: 8000.", "N")] = 8000,
    token_file: Annotated[str | None, option("Holds the token. Or set SHELFLIFE_TOKEN.", "FILE")] = None,
    margin: Margin = 0.0,
    check: Check = None,
    history: HistoryFiles = None,
    retrain_every: Annotated[
        str | None, option("Also retrain on a schedule: 7d, or 5000 (decisions).", "SPAN", panel="Retraining")
    ] = None,
    keep_stale: Annotated[
        bool,
        option(
            "Do not update or retrain, except on request or schedule.",
            None,
            "--keep-stale",
            panel="Retraining",
        ),
    ] = False,
    approve: Approve = False,
    update_share: Annotated[
        str, option("Of the time, that updates may take. Default: 25%.", "SHARE", panel="Retraining")
    ] = "25%",
    n_jobs: Annotated[
        int | None, option("Cores to retrain on. Default: all but one.", "N", panel="Retraining")
    ] = None,
    trust: Trust = None,
) -> None:
    """Decide over HTTP, store every decision, take late labels, and learn from them."""
    _need_extra()
    from shelflife.service import server
    from shelflife.service.retraining.triggers import Triggers

    triggers = replace(Triggers.parse(not keep_stale, retrain_every, update_share), approve=approve)
    settings = server.Settings(
        model, store, margin, trust or (), _history(history, reading), triggers, n_jobs, check=check
    )
    server.serve(settings, host, port, token_file)


@with_option_groups
def labels(
    files: Files,
    store: Store,
    reading: Reading,
    id_column: Annotated[str, option("The column of decision ids. Default: id.", "COL", "--id")] = "id",
    label: Annotated[str | None, option("The true class. Default: as in training, or label.", "COL")] = None,
    privileged: Annotated[
        list[str] | None, option("Known only afterwards. Repeatable. Default: as in training.", "COL")
    ] = None,
    time: Annotated[str | None, option("When each label was given, if an id has several.", "COL")] = None,
    keep_last: Annotated[
        bool, option("Of an id's labels, the lowest row counts.", None, "--keep-last")
    ] = False,
    skip_unknown: Annotated[
        bool, option("Pass over ids that have no decision.", None, "--skip-unknown")
    ] = False,
    trust: Trust = None,
) -> None:
    """Load the true classes of stored decisions from a file."""
    registry = _registry(store, trust)
    from shelflife.service.label_files import read_labels
    from shelflife.service.labelling import load_labels

    rows = read_labels(registry, files, reading.options, id_column, label, privileged or (), time, keep_last)
    receipt, unknown = load_labels(registry, rows, skip_unknown=skip_unknown)
    show(
        f"Labels: {receipt.added:,} added, {receipt.corrected:,} corrected, {receipt.unchanged:,} unchanged."
    )
    if unknown:
        tell(f"Note: passed over {unknown:,} whose id has no decision.")


def status(
    store: Store,
    as_json: Annotated[bool, option("Write JSON, as /v1/status does.", None, "--json")] = False,
    fail_on_alert: Annotated[
        bool, option("Exit with 1 if anything needs a look.", None, "--fail-on-alert")
    ] = False,
    trust: Trust = None,
) -> None:
    """Show how the model in service is doing."""
    registry = _registry(store, trust)
    from shelflife.service.alerts import gather_status
    from shelflife.service.outages import outage_now
    from shelflife.service.status_words import status_text

    found = gather_status(registry, outage_now(registry.database))
    _deliver_json(found) if as_json else show(status_text(found))
    if fail_on_alert and found.alerts:
        tell(f"Gate failed: {found.alerts[0].message}")
        raise typer.Exit(1)


@with_option_groups
def retrain(
    store: Store,
    reading: Reading,
    history: HistoryFiles = None,
    if_due: Annotated[
        bool, option("Do only what a server would do by itself now: mostly an update.", None, "--if-due")
    ] = False,
    approve: Approve = False,
    n_jobs: Annotated[int, option("Cores to use. Default: all.", "N")] = -1,
    trust: Trust = None,
) -> None:
    """Train a candidate on the stored labels. It goes into service if it passes its checks."""
    registry = _registry(store, trust)
    from shelflife.service.retraining import attempt
    from shelflife.service.retraining.triggers import NotDue

    run = (attempt.retrain_if_due if if_due else attempt.retrain)(
        registry, _history(history, reading), n_jobs, approve=approve
    )
    if isinstance(run, NotDue):
        show(f"No retraining is due. The active model stays.\n{run.why}")
        return
    if run.state == "failed":
        raise InputError(f"The retraining failed. {run.message}")
    waits = f" Version {run.model} waits in shadow." * bool(run.model)
    outcome = (
        f"Version {run.model} is now active."
        if run.state == "switched"
        else f"The active model stays.{waits}"
    )
    show(f"{run.message}\n{outcome}")


def shadow(
    store: Store,
    model: OptionalModel = None,
    stop: Annotated[bool, option("Take your model out of shadow.", None, "--stop")] = False,
    trust: Trust = None,
) -> None:
    """Try a model on the live rows. It decides none, and `status` says whether it does better."""
    if stop == bool(model):
        raise InputError("Give one of a model file and --stop.")
    registry = _registry(store, trust)
    from shelflife.model.file import read_with_bytes
    from shelflife.service.admission import put_in_shadow
    from shelflife.service.store.shadows import end_challenger

    if model:
        version = put_in_shadow(registry, *read_with_bytes(model, trust or ()))
        show(
            f"Version {version} is in shadow. `shelflife status` will judge it on the decisions from now on."
        )
        return
    with registry.database.writing() as connection:
        had_one = end_challenger(connection)
    show("Your model is out of shadow." if had_one else "No model of yours was in shadow.")


def promote(
    store: Store,
    model: OptionalModel = None,
    version: Annotated[int | None, option("Which one, if two are in shadow.", "VERSION")] = None,
    trust: Trust = None,
) -> None:
    """Put the model in shadow, or a model file, into service."""
    if model and version is not None:
        raise InputError("Give a model file or --version, not both.")
    registry = _registry(store, trust)
    from shelflife.model.file import read_with_bytes
    from shelflife.service import admission

    if model:
        version = admission.promote_file(registry, *read_with_bytes(model, trust or ()))
    else:
        version = admission.promote(registry.database, version)
    show(f"Version {version} is now active.")


def switches(store: Store) -> None:
    """List every change of the active model, newest first."""
    database = open_store(store)
    from shelflife.service.status import switch_of
    from shelflife.service.status_words import switch_text
    from shelflife.service.store import versions

    with database.reading() as connection:
        show("\n".join(switch_text(switch_of(row)) for row in versions.switches(connection)))


def set_aside(
    store: Store,
    restore: Annotated[int | None, option("Let retraining learn from this one after all.", "STRETCH")] = None,
) -> None:
    """List the stretches of labels that retraining leaves out as a broken feed."""
    database = open_store(store)
    from shelflife.service import status
    from shelflife.service.status_words import stretch_text
    from shelflife.service.store import stretches

    if restore is not None:
        stretches.restore(database, restore)
        show(f"Stretch {restore} is restored. The next retraining will learn from it.")
        return
    with database.reading() as connection:
        show("\n".join(map(stretch_text, status.set_aside(connection))) or "Nothing has been set aside.")


def rollback(
    store: Store,
    to: Annotated[int | None, option("Default: the version that the active one replaced.", "VERSION")] = None,
) -> None:
    """Put an earlier version back into service."""
    database = open_store(store)
    from shelflife.service.store.versions import roll_back

    show(f"Version {roll_back(database, to)} is now active.")
    tell("Automatic retraining is paused until you run `shelflife retrain`.")


@with_option_groups
def export(
    store: Store,
    reading: Reading,
    output: Annotated[
        str | None, option("CSV, TSV or Parquet, by its ending. Default: standard output.", "FILE")
    ] = None,
    details: Annotated[
        bool, option("Add each decision's id, label and probabilities.", None, "--details")
    ] = False,
    known_at: Annotated[
        str | None, option("Only what had been stored by then. UTC by default.", "TIME")
    ] = None,
    model: Annotated[int | None, option("Write this version's model file, not the log.", "VERSION")] = None,
    history: Annotated[
        list[str] | None, option("Join this training table to the labelled rows. Repeatable.", "FILE")
    ] = None,
    trust: Trust = None,
) -> None:
    """Write the stored rows and their labels as a table that `shelflife audit` reads."""
    check_outputs([output], [store, f"{store}-wal", f"{store}-shm", *(history or ())])
    if history and (details or known_at or model is not None):
        raise InputError("--history does not go with --details, --known-at or --model.")
    if model is not None and output in (None, "-"):
        raise InputError("--model needs --output MODEL.shelf.")
    registry = _registry(store, trust)
    from shelflife.files.writer import write_table
    from shelflife.service.export import export_model, exported, with_history

    if past := _history(history, reading):
        write_table(iter([with_history(registry, past)]), output)
    elif model is None:
        write_table(exported(registry, details=details, known_at=known_at), output)
    else:
        export_model(registry.database, model, str(output))


def explain(
    decision_id: Annotated[
        str, typer.Argument(metavar="ID", help="Of a stored decision.", show_default=False)
    ],
    store: Store,
    reasons: Annotated[int, option("How many to give. Default: 5.", "N")] = 5,
    as_json: Annotated[bool, option("Write JSON, with the row's features.", None, "--json")] = False,
    trust: Trust = None,
) -> None:
    """Say why a stored decision was made, by the version that made it."""
    registry = _registry(store, trust)
    from shelflife.model.explanation import count_of
    from shelflife.service.deciding import look_up
    from shelflife.service.reasons import explained, record_text

    record = look_up(registry.database, decision_id)
    (record.reasons,) = explained(registry, [decision_id], count_of(reasons))
    _deliver_json(record) if as_json else show(record_text(record, registry.model_of(record.model)))


def forget(
    store: Store,
    before: Annotated[
        str | None, option("All that were stored before a time, or over an age such as 90d.", "TIME")
    ] = None,
    ids: Annotated[list[str] | None, option("The decision with this id. Repeatable.", "ID", "--id")] = None,
) -> None:
    """Delete stored decisions and their labels for good."""
    if (before is None) == (not ids):
        raise InputError("Give one of --before and --id.")
    database = open_store(store)
    from shelflife.service.forgetting import forget_before, forget_ids
    from shelflife.service.stored_rows import seconds_of

    gone = forget_ids(database, ids) if ids else forget_before(database, seconds_of(str(before), "--before"))
    show(f"{gone.deleted}.{gone.remains}")


COMMANDS = (
    serve,
    labels,
    status,
    explain,
    retrain,
    shadow,
    promote,
    rollback,
    switches,
    set_aside,
    export,
    forget,
)


def _deliver_json(value: object) -> None:
    from msgspec import json

    deliver(json.format(json.encode(value).decode()) + "\n", None)


def _need_extra() -> None:
    if absent := [name for name in _EXTRA if find_spec(name) is None]:
        raise InputError(
            f"This command needs the `serve` extra, and {absent[0]} is not installed. "
            'In the folder of shelflife, run: pip install ".[serve]"'
        )


def open_store(store: str, *, create: bool = False) -> Database:
    _need_extra()
    from shelflife.service.store.database import Database

    database = Database.open(store, create=create)
    atexit.register(database.close)  # the last connection to close empties SQLite's write-ahead log
    return database


def _registry(store: str, trust: list[str] | None) -> Registry:
    database = open_store(store)
    from shelflife.service.registry import Registry

    return Registry(database, trust or ())


def _history(files: list[str] | None, reading: Reading) -> History | None:
    from shelflife.service.retraining.labelled import History

    if files and "-" in files:
        raise InputError("--history is read more than once, so it must be a file.")
    return History(tuple(files), reading.options) if files else None
