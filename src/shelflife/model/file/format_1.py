"""Turn the content of a format 1 file into that of format 2."""

import numpy as np

from shelflife._support.arrays import PlainData


def upgraded(content: PlainData) -> PlainData:
    if "bare" in content:
        return {"bare": _fitted(content["bare"])}
    old = content["adaptive"]
    kept = ("class_weights", "policy", "forecast", "shelf_life", "data")
    return {
        "model": {
            "recipe": _recipe(old),
            "members": list(map(_member, old["models"])),
            "track_record": None,
            "evidence": None,
            **{name: old[name] for name in kept},
        }
    }


def _recipe(old: PlainData) -> PlainData:
    settings, roles, data, form = old["settings"], old["columns"], old["data"], old["table_form"]
    estimator, pairs = settings["estimator"], settings["cost_pairs"]
    if "mappings" in estimator:
        mappings = {name: {"pairs": items} for name, items in estimator["mappings"].items()}
        estimator = {"built_in": estimator["built_in"], "parameters": estimator["settings"] | mappings}
    for position, column in enumerate(form["columns"] if form else ()):
        column |= {"dtype": column["pandas_type"], "categories": column["pandas_categories"]}
        column["label"] = None if old["schema"]["named"] else position
    time_kind = (
        "date" if isinstance(data["end"], str) else "number" if data["span"]["unit"] == "units" else None
    )
    return {
        "settings": settings
        | {
            "estimator": {"name": "boost"} if estimator == {"name": None} else estimator,
            "costs": settings["cost_matrix"] if pairs is None else {"pairs": pairs},
            "random_state": (settings["random_state"] or 0) % 2**31,
        },
        "roles": roles
        | {
            "amount_known": roles["amount"] not in data["left_out"],
            "groups_recur": any(note.startswith("The groups recur") for note in data["notes"]),
        },
        "schema": old["schema"],
        "form": form,
        "time_column": {"name": roles["time"][0], "kind": time_kind} if roles["time"] and time_kind else None,
        "dated": time_kind == "date",
        "classes": old["classes"],
        "costs": {name: np.array(values) for name, values in old["costs"].items()},
        **{name: data[name] for name in ("typical_amount", "columns", "left_out")},
    }


def _member(old: PlainData) -> PlainData:
    if old["kind"] == "fuzzy":
        return old | {"classifier": _fitted({"built_in": "FuzzyRuleClassifier", "fitted": old["classifier"]})}
    if encoder := old.get("encoder"):
        unbounded = np.repeat([[-np.inf], [np.inf]], len(encoder["numbers"]), axis=1)
        encoder |= {"fences": unbounded, "bounds": unbounded, "wild": np.empty((2, 0), dtype=np.int64)}
    if old.get("estimator", {}).get("built_in") == "Logistic":
        return {**old, **old["estimator"]["fitted"], "kind": "logistic", "estimator": {"name": None}}
    return old


def _fitted(old: PlainData) -> PlainData:
    if old["built_in"] == "FuzzyRuleClassifier":
        parameters = old["fitted"]["parameters"] = old["fitted"]["settings"]
        if isinstance(parameters["class_weight"], list):
            parameters["class_weight"] = {"pairs": parameters["class_weight"]}
    return old
