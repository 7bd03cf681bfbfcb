"""What is in a policy, and what each part earned."""

from shelflife.backtest.policy import Member, Policy
from shelflife.data.spans import Span
from shelflife.report.summary import Section, Table
from shelflife.report.words import LossWords, joined, percent, shortened

_MOST_NAMES = 8
_MODELS = {"trees": "trees", "extra_trees": "extra trees", "linear": "linear terms", "spline": "splines"}


def policy_words(policy: Policy) -> str:
    if policy.members[0].part:
        return "A blend of " + joined([f"{_name(own)} ({own.weight:.0%})" for own in policy.members])
    if policy.kind != "blend":
        return f"Trained on {memory_words(policy.kind, policy.members[0].span)}"
    return "Trained on a blend of " + joined(
        [f"{memory_words(own.kind, own.span)} ({own.weight:.0%})" for own in policy.members]
    )


def memory_words(kind: str, span: Span | None) -> str:
    return {
        "all": "all history",
        "decay": f"history that fades by half every {span}",
        "window": f"the last {span}",
    }[kind]


def blend_sections(policy: Policy, loss: LossWords) -> list[Section]:
    """One for a blend of unlike models that was tested, else none."""
    if not policy.members[0].part or policy.loss is None:
        return []

    def row(own: Member) -> list[str]:
        alone = "–" if own.loss is None else loss(own.loss)
        earned = "–" if own.earned is None else "−" * (own.earned < 0) + loss(abs(own.earned))
        return [_name(own).capitalize(), percent(own.weight), alone, earned]

    caption = [
        f"In the forward tests the blend's {loss.noun} was {loss(policy.loss)}. "
        "“Earned” is how much higher that is without the part."
    ]
    caption += [
        f"{_name(own).capitalize()} learn from {memory_words(own.kind, own.span)}."
        for own in policy.members
        if own.span
    ]
    if names := list(dict.fromkeys(name for own in policy.members for name in own.left_out)):
        shown = [
            *map(shortened, names[:_MOST_NAMES]),
            *[f"{len(names) - _MOST_NAMES:,} more"] * bool(names[_MOST_NAMES:]),
        ]
        who = joined([_name(own) for own in policy.members if own.left_out]).capitalize()
        caption.append(
            f"{who} do without {joined(shown)}, which mostly tell{'s' * (len(names) == 1)} the date."
        )
    table = Table(
        "What each part earned",
        ["", "Weight", f"{loss.noun.capitalize()} alone", "Earned"],
        list(map(row, (*policy.members, *policy.unused))),
        " ".join(caption),
        in_text=True,
    )
    return [Section("What is in the blend?", tables=[table])]


def _name(member: Member) -> str:
    assert member.part
    return (
        _MODELS[member.part.model]
        + {"all": "", "decay": " on recent rows", "window": " since the change"}[member.kind]
    )
