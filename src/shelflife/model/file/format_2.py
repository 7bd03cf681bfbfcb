"""Turn the content of a format 2 file into today's."""

import numpy as np

from shelflife._support.arrays import PlainData
from shelflife._support.plain import rebuilt
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.objective import Objective
from shelflife.model.file.format_2_members import upgraded_member

_LEFT_OUT = {
    "named in ignore=": "ignored",
    "named in --ignore": "ignored",
    "not among features=": "not_chosen",
    "not among --features": "not_chosen",
    "holds row names": "row_names",
    "has no name": "unnamed",
    "it is the label": "label",
    "it is the time": "time",
    "it names the group": "group",
    "it names the correcting group": "correcting_group",
    "it is privileged: known only after the decision": "privileged",
    "it is empty": "empty",
    "it never changes": "constant",
    "it identifies the row": "identifier",
    "it repeats the time": "repeats_time",
}
_PARTS = {"randomised trees": "extra_trees", "straight lines": "linear", "bent lines": "spline"}


def upgraded(content: PlainData) -> PlainData:
    if "bare" in content:
        return content
    model = content["model"]
    recipe, data, policy, evidence = (model[name] for name in ("recipe", "data", "policy", "evidence"))
    for holder in (recipe, data):
        holder["left_out"] = {name: _LEFT_OUT[reason] for name, reason in holder["left_out"].items()}
    for member in (
        *policy["members"],
        *policy.get("unused", ()),
        *(evidence["memories"] if evidence else ()),
    ):
        if part := member.get("part"):
            part["model"] = _PARTS.get(part["model"], part["model"])
    roles, amount = recipe["roles"], recipe["typical_amount"]
    had = {"amounts": amount is not None, "groups": roles["group"], "privileged": roles["privileged"]}
    roles["given"] = [name for name, value in had.items() if value]
    limits = tuple(rebuilt(limit, Limit) for limit in recipe.get("limits", ()))
    data["loss_kind"] = Objective.of(Costs(**recipe["costs"]), limits, amount).loss_kind
    policy["tie_share"] = float(
        policy.get("threshold") != 1
    )  # a threshold of 1 flagged not even a certain row

    derived = (recipe.get("derived") or {}).get("columns", ())
    columns = list({column["name"]: column for column in (*recipe["schema"]["columns"], *derived)}.values())
    places = np.flatnonzero(evidence["mix"]) if evidence else range(len(model["members"]))
    model["blend"] = [
        {"model": upgraded_member(fitted, columns), "weight": member["weight"], "candidate": place}
        for fitted, member, place in zip(model["members"], policy["members"], places, strict=True)
    ]
    model["record"] = evidence and _record(evidence, model)
    return content


def _record(evidence: PlainData, model: PlainData) -> PlainData:
    """It counted back from the end of the history. What each test had learnt from was not kept."""
    data, memories = model["data"], evidence["memories"]
    rows, counts = data["rows"], np.tile(np.array(data["class_counts"], float), (len(memories), 1))
    known = {
        "rows": rows,
        "class_counts": counts,
        "typical_amount": data["typical_amount"],
        "is_enough": True,
    }
    tests = [
        test
        | {
            "known": known | {"rows": rows - test["age"]},
            "horizon_end": rows,
            "positions": rows - test["age"] + test["weights"].cumsum() - test["weights"],
            "probabilities": test["probabilities"].swapaxes(0, 1),
        }
        for test in evidence["tests"]
    ]
    return {
        "lineup": {
            "candidates": [
                memory | {"start": memory["start"] and rows - memory["start"]} for memory in memories
            ],
            "is_blendable": model["members"][0]["kind"] != "fuzzy",
        },
        "tests": tests,
        "known": known,
        "horizon_rows": model["forecast"]["rows"],
        "updates": evidence["updates"],
        "added": max(rows - evidence["fitted_rows"], 0),
    }
