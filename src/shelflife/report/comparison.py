"""The summary of a comparison."""

from shelflife.questions.comparison import ModelComparison
from shelflife.report.answers import beats_no_model
from shelflife.report.audit_sections import forecast_section
from shelflife.report.figures import TITLES, spoken
from shelflife.report.summary import Answer, Chart, Section, Summary, Table, Verdict
from shelflife.report.verdict import blocked_by, history_words, outcome_of
from shelflife.report.words import LossWords, data_notes, facts_of, joined, label, left_out_words, shortened

_SHOWN = ("caught", "false_alarms", "precision", "roc_auc", "average_precision")


def comparison_summary(result: ModelComparison) -> Summary:
    data, loss, best = result.data, LossWords.of(result.data), label(result.best)
    forecast, (first, second, *_) = result.forecasts[result.best], result.standings
    close = [label(own.name) for own in result.standings[1:] if not own.is_beaten]
    lead = Answer(
        f"{best}, clearly" if result.clear else f"{best}, but chance can explain its lead",
        f"In the same forward tests its {loss.noun} was {loss(first.loss)}, against {loss(second.loss)} for "
        f"{label(second.name)}. The difference is likely {loss(second.low)} to {loss(second.high)}."
        f"{loss.in_hindsight}",
        "good" if result.clear else "warning",
    )
    picked = next(own for own in result.standings if own.name == result.shuffled_best)
    shuffled = Answer("No", f"It also picks {best}.", "good")
    if picked is not first:
        detail = f"It gives {label(picked.name)} {loss(picked.shuffled_loss)} and {best} {loss(first.shuffled_loss)}."
        if loss(picked.shuffled_loss) == loss(first.shuffled_loss):
            detail = f"It can hardly tell that from {best}: both get {loss(first.shuffled_loss)}."
        shuffled = Answer(f"Yes: {label(picked.name)}", detail, "bad" if picked.is_beaten else "plain")

    outcome, reasons = outcome_of(forecast, data), " ".join(history_words(data))
    verdict = Verdict(
        f"Use {best}", "good", "", outcome, f"Audit {best} to see how long it keeps, then train it.", reasons
    )
    if not beats_no_model(forecast):
        verdict = Verdict(
            "Even the best does little or no better than no model",
            "bad",
            "",
            outcome,
            "Look for better features.",
            reasons,
        )
    elif close:
        step = "Choose the simplest of them, or the one that you have."
        verdict = Verdict(
            f"Too close to call between {joined([best, *close])}",
            "warning",
            f"{best} is ahead." if second.behind else "",
            outcome,
            step,
            reasons,
        )

    standings = [
        [
            str(at),
            shortened(own.name),
            loss(own.loss),
            f"{loss(own.behind)} ({loss(own.low)} to {loss(own.high)})" if at > 1 else "",
            loss(own.shuffled_loss),
        ]
        for at, own in enumerate(result.standings, 1)
    ]
    figures = [
        [
            shortened(own.name),
            *(spoken(name, getattr(result.forecasts[own.name], name), with_range=False) for name in _SHOWN),
        ]
        for own in result.standings
    ]
    tables = [
        Table(
            f"By {loss.noun}",
            ["", "Model", "Forward", "Behind the best", "Shuffled"],
            standings,
            in_text=True,
        ),
        Table("What each will do next", ["Model", *(TITLES[name] for name in _SHOWN)], figures, in_text=True),
    ]
    caption = (
        "Numbered as in the table. A bar clear of the dashed line is behind the best by more than chance."
    )
    ahead = forecast_section(forecast, data, loss)
    return Summary(
        command="compare",
        verdict=blocked_by(data, outcome, reasons) or verdict,
        facts=facts_of(data),
        answers={
            "lead": ("Which does best going forward?", lead),
            "shuffled": ("Would shuffled validation pick another?", shuffled),
        },
        advice=[],
        notes=data_notes(data),
        sections=[
            Section(
                "The models side by side",
                [Chart("In the forward tests", caption, "standings", (result.standings, loss))],
                tables,
            ),
            Section(f"What will {best} do next?", ahead.charts, ahead.tables),
            Section("The data as read", template="data.html"),
        ],
        left_out=left_out_words(data.left_out),
        context={"data": data},
    )
