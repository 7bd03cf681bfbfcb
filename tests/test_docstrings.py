"""Every public name, and each public method that we define on it, has a full numpydoc docstring."""

import inspect

import pytest
from numpydoc.docscrape import get_doc_object
from numpydoc.validate import validate

import shelflife
from shelflife.learners import fuzzy
from shelflife.simulation import inspection_line

# A docstring and summary; known sections in order; all parameters in order, typed and described; what is returned.
CHECKS = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR03", "PR04", "PR07", "PR10", "RT01", "YD01"}
NAMES = {name: getattr(package, name) for package in (shelflife, fuzzy) for name in package.__all__}
NAMES["inspection_line"] = inspection_line
METHODS = {
    f"{name}.{attribute}": method
    for name, owner in NAMES.items()
    if inspect.isclass(owner)
    for attribute, method in inspect.getmembers(owner, inspect.isroutine)
    if not attribute.startswith("_") and (getattr(method, "__module__", None) or "").startswith("shelflife")
}


@pytest.mark.parametrize("name", [*NAMES, *METHODS])
def test_the_docstring_is_complete(name):
    public = (NAMES | METHODS)[name]
    checks = CHECKS | {"EX01"} if name in NAMES else CHECKS
    doc = get_doc_object(public)
    if hasattr(public, "__dataclass_fields__") or hasattr(public, "_fields"):  # listed once
        doc["Parameters"] = doc["Parameters"] or doc["Attributes"]
    errors = validate(doc)["errors"]
    assert not [message for code, message in errors if code in checks]


@pytest.mark.parametrize("name", [name for name, public in NAMES.items() if hasattr(public, "fit")])
def test_an_estimator_lists_its_attributes(name):
    assert "\nAttributes\n---" in inspect.getdoc(NAMES[name])
