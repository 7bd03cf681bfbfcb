"""What in a status needs a look, since when, and what to do about it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from shelflife.data.spans import Span
from shelflife.evaluation.monitoring import base_rate_moved
from shelflife.history.one_sided import unseen_words
from shelflife.report.one_sided import checks_sentence
from shelflife.report.words import DECAY_CAUSES, LossWords, counted, label, percent
from shelflife.service.registry import Registry
from shelflife.service.status import Alert, Outage, Status, measure_status


def gather_status(registry: Registry, outage: Outage | None = None) -> Status:
    """Only the caller can know of an outage, since none can be stored."""
    status = measure_status(registry)
    status.outage = outage
    status.alerts = [
        *([outage_alert(outage)] if outage else []),
        *_of_shadows(status),
        *_of_the_model(status),
        *_of_retraining(status),
        *_of_labels(status),
        *_of_columns(status),
        *_of_decisions(status),
    ]
    return status


def when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"


def outage_alert(outage: Outage) -> Alert:
    requests = counted(outage.requests, "request")
    if outage.until:
        message = f"From {when(outage.since)} to {when(outage.until)} it refused {requests}. {outage.cause}"
        return Alert("store", message, "Check that the clients sent those again.", outage.since)
    refused = f" It has refused {requests}." * bool(outage.requests)
    advice = "See that the database is up, unlocked and has room. Nothing that was answered is lost."
    return Alert(
        "store",
        f"No decision can be stored, since {when(outage.since)}. {outage.cause}{refused}",
        advice,
        outage.since,
    )


def _of_the_model(status: Status) -> Iterator[Alert]:
    loss, cost, age, decay = LossWords(status.loss_kind), status.cost, status.age, status.decay
    since, why = decay.since if decay else cost.start, ""
    if decay:
        why = f" Since about {when(decay.since)} (decision {decay.since_decision:,}), {DECAY_CAUSES[decay.cause]}."
    elif since:
        why = f" That is for decisions since {when(since)}."
    retrain = "Send the newest labels, then run shelflife retrain with --history, or POST /v1/retrainings."
    advice = retrain
    if status.has_learnt_since:
        advice = f"Version {status.model} has since learnt from these labels. Watch the next ones."
    if cost.verdict == "above":
        figures = f"{loss(cost.loss or 0)}, where the forecast allowed up to {loss(cost.high or 0)}"
        yield Alert("cost", f"The {loss.noun} is {figures}.{why}", advice, since)
    for own in (own for own in status.limits if own.broken):
        is_catch = own.kind == "catch_at_least"
        did = f"catches {percent(own.share)} of" if is_catch else f"flags {percent(own.share)} of rows as"
        yield Alert(
            "limit",
            f"It {did} {label(own.label)}, and the limit is {percent(own.limit)}.{why}",
            advice,
            since,
        )
    if age.expired and age.shelf_life is not None:
        keeps = Span(age.shelf_life, age.unit)
        message = f"The model's age is {Span(age.age, age.unit)}, past its shelf life of {keeps}."
        if age.trained_to is None or age.unit != "seconds":
            yield Alert("shelf_life", message, retrain)
        else:
            message += f" The newest row that it learnt from is of {when(age.trained_to)}."
            advice = retrain if status.labels else "Train it on newer rows, or send labels for its decisions."
            yield Alert("shelf_life", message, advice, age.trained_to + timedelta(seconds=age.shelf_life))


def _of_shadows(status: Status) -> Iterator[Alert]:
    for own in status.shadows:
        if own.cause == "approval":
            message = f"Version {own.model} awaits approval. {own.message}"
            yield Alert("approval", message, "Run shelflife promote to make it live.", own.since)
        elif own.cause != "request":
            message = f"{own.message} Updates wait, and version {status.model} keeps serving."
            advice = (
                f"Check the feed. If the change is real, version {own.model} will win on later labels, "
                "or you can run shelflife promote now."
            )
            yield Alert("shock", message, advice, own.since)
    for stretch in status.set_aside:
        if not stretch.restored and datetime.now(UTC) - stretch.at < timedelta(days=1):
            advice = f"If those rows were right, run shelflife set-aside --restore {stretch.id}."
            yield Alert("set_aside", f"A bad stretch was set aside. {stretch.message}", advice, stretch.at)


def _of_decisions(status: Status) -> Iterator[Alert]:
    if status.is_idle and status.last_decision_at:
        message = f"No decision has been asked for since {when(status.last_decision_at)}."
        yield Alert(
            "idle", message, "Check the clients, or the job that scores files.", status.last_decision_at
        )
    if (flagged := status.flagged) and (band := flagged.forecast):
        nearest = min(max(flagged.share, band.low), band.high)
        is_far = not band.low / 2 <= flagged.share <= 2 * band.high
        if is_far and base_rate_moved(flagged.share, nearest, flagged.rows):
            message = (
                f"It flags {percent(flagged.share)} of the last {flagged.rows:,} rows as {label(flagged.label)}, "
                f"where {percent(band.low)} to {percent(band.high)} was forecast."
            )
            suspects = " and ".join(label(own.name) for own in status.columns if own.alert)
            advice = (
                f"Look at {suspects} first." if suspects else "No single column explains it. Check the feed."
            )
            yield Alert("flagged", message, advice)


def _of_retraining(status: Status) -> Iterator[Alert]:
    ended = [run for run in status.retrainings if run.state != "running"]
    if ended and ended[0].state == "failed":
        message = f"The last retraining failed, at {when(ended[0].started_at)}. {ended[0].message}"
        then = "Then ask for it again." if ended[0].cause == "request" else "It will be tried again."
        yield Alert("retraining", message, f"Mend the cause. {then}", ended[0].started_at)
    elif ended and ended[0].state == "kept" and ended[0].comparison and not ended[0].comparison.held_out:
        message = f"The candidate of {when(ended[0].started_at)} was turned away. {ended[0].message}"
        advice = "Look for wild values or wrong labels in shelflife export, and shelflife forget those rows."
        yield Alert("retraining", message, advice, ended[0].started_at)
    if status.retraining_paused:
        message = f"Automatic retraining is paused after the rollback of {when(status.active_since)}."
        yield Alert("paused", message, "Ask for a retraining to resume it.", status.active_since)


def _of_columns(status: Status) -> Iterator[Alert]:
    rows = f"the last {status.rows_watched:,} rows"
    for column in status.columns:
        if column.alert == "missing":
            shares = f"{percent(column.missing)} of {rows}, against {percent(column.missing_in_training)} in training"
            yield Alert(
                "missing",
                f"Column {label(column.name)} is missing in {shares}.",
                "Check the client that sends it.",
            )
        elif column.alert == "unseen":
            text = f"has a category that training never saw in {percent(column.unseen)} of {rows}"
            advice = "Check its spelling. If it is new, label some of those rows."
            yield Alert("unseen", f"Column {label(column.name)} {text}.", advice)
        elif column.out_of_range:
            advice = "That changes decisions. Check its unit, and the client that sends it."
            yield Alert("range", column.out_of_range, advice, column.since)


def _of_labels(status: Status) -> Iterator[Alert]:
    if (flow := status.label_flow).stopped:
        since = f"since {when(flow.last_label_at)}" if flow.last_label_at else "yet"
        message = f"No label has come {since}, in {flow.decisions_since:,} decisions. "
        message += "Without labels, nothing shows what they cost and the model cannot learn."
        advice = "Check the job that sends them. If they always take this long, train with --gap."
        yield Alert("labels", message, advice, flow.last_label_at)
        return
    if found := (coverage := status.label_coverage).one_sided:
        since = f"Since {when(coverage.since)}, " if coverage.since else ""
        message = (
            f"{since}{unseen_words(found.unseen)}. So the catch rate and cost are unknown, and updates wait."
        )
        checks = checks_sentence(found.checks_wanted, "passed" if found.unseen.passed else "flagged")
        advice = f"Start serve or predict with --check, and label the rows that it draws. {checks}"
        if found.unseen.is_bad_news:
            advice = "If no news means the harmless class, train with --silence and --gap. Else use --check."
        yield Alert(
            "one_sided",
            message,
            f"{advice} If the other labels just come later, train with --gap.",
            coverage.since,
        )
        return
    rarer = sorted(status.classes, key=lambda item: item.base_rate_in_training)[:-1]  # the last mirrors them
    for item in rarer:
        now, then = item.base_rate or 0, item.base_rate_in_training
        if base_rate_moved(now, then, coverage.effective_rows):
            shares = f"{percent(now)} of recent labels, against {percent(then)} in training"
            advice = "Find out whether the world has changed, or the labelling."
            yield Alert(
                "base_rate", f"Class {label(item.label)} makes up {shares}.", advice, status.cost.start
            )
