"""Turn the content of a format 2 file into today's."""

from shelflife._support.arrays import PlainData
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
    recipe = model["recipe"]
    for holder in (recipe, model["data"]):
        holder["left_out"] = {name: _LEFT_OUT[reason] for name, reason in holder["left_out"].items()}
    policy, evidence = model["policy"], model["evidence"]
    for member in (
        *policy["members"],
        *policy.get("unused", ()),
        *(evidence["memories"] if evidence else ()),
    ):
        if part := member.get("part"):
            part["model"] = _PARTS.get(part["model"], part["model"])
    columns = [*recipe["schema"]["columns"], *(recipe.get("derived") or {"columns": []})["columns"]]
    columns = list({column["name"]: column for column in columns}.values())
    model["members"] = [upgraded_member(member, columns) for member in model["members"]]
    return content
