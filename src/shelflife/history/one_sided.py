"""What to say of labels that depend on the decision, for a table, a log and a store alike."""

from typing import Any

from shelflife._support.arrays import Floats
from shelflife.data.timeline import Timeline, moment_text
from shelflife.errors import argument
from shelflife.evaluation.coverage import Unseen


def stretch_words(timeline: Timeline, first: Any, last: Any) -> str:
    if timeline.unit == "rows":
        return f"From row {first + 1:,} to {last + 1:,}"
    return f"From {moment_text(timeline.moment_of(first))} to {moment_text(timeline.moment_of(last))}"


def unseen_words(unseen: Unseen, *, is_decided: bool = True) -> str:
    if unseen.is_bad_news:
        which = "passed" if is_decided and not unseen.flagged else "many"
        return f"{which} rows have a label only where it is bad news"
    if unseen.flagged and unseen.passed:
        return "some scores have next to no labels, both among flagged rows and among passed ones"
    return f"{'flagged' if unseen.flagged else 'passed'} rows have next to no labels"


def way_out(unseen: Unseen) -> str:
    if unseen.is_bad_news:
        return f"If no news means the harmless class, name it with {argument('silence')}, and give {argument('gap')}."
    return "Label a random share of those rows: the commands serve and predict draw one with --check."


def sample_note(weights: Floats) -> str:
    return (
        "Some kinds of row have a label less often than others, so the labelled ones stand for the rest: "
        f"each for up to {weights.max():,.0f} rows."
    )
