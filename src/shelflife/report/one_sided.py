"""The words for labels that cover only one side, in the report of a log and in the service's status."""

from shelflife.evaluation.one_sided import CATCH_MARGIN, OneSided
from shelflife.report.figures import spoken

_WEEKS = 4


def known_sentence(found: OneSided, watched: str) -> str:
    if found.bad_share.value is None:
        return ""
    side = "flagged" if found.unseen.passed else "passed"
    return f"Of the {side} rows, {spoken('precision', found.bad_share)} are {watched}."


def checks_sentence(checks: int, side: str) -> str:
    return (
        f"It takes about {checks:,} random checks of {side} rows to know the catch rate to within "
        f"{100 * CATCH_MARGIN:g} points either way: {-(-checks // _WEEKS):,} a week, over {_WEEKS} weeks."
    )
