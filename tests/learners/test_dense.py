import numpy as np
import pytest

from shelflife import AdaptiveClassifier, SVMPlusClassifier
from shelflife.data.schema import Features
from shelflife.learners.dense import DenseEncoder
from tests.streams import stream

X, Y = stream(11_500, offset=-1.5, features=2)


def error(name, past):
    return 1 - AdaptiveClassifier(name).fit(past, Y[:1500]).score(X[1500:], Y[1500:])


@pytest.fixture(scope="module", params=["logistic", "svm"])
def clean(request):
    return request.param, error(request.param, X[:1500])


@pytest.mark.parametrize(
    ("rows", "value"), [(slice(1450, 1451), 99_999), (slice(None, None, 25), -999), (slice(3, 9), 1e300)]
)
def test_wild_cells_cost_next_to_nothing(clean, rows, value):
    (name, usual), wild = clean, X[:1500].copy()
    wild[rows, 0] = value
    assert error(name, wild) < 1.06 * usual


def test_rare_flags_and_scales_are_not_wild_but_their_codes_for_unknown_are():
    flag, scale = np.arange(3000) % 500 == 1, np.arange(3000) % 5
    X = np.column_stack([flag, scale, np.where(np.arange(3000) % 4, scale, -999)])
    assert DenseEncoder.fit(Features.of(X)).wild.tolist() == [[0], [2]]


@pytest.mark.usefixtures("few_blocks")
def test_svm_by_name_and_by_class_are_one_model():
    X, y = stream(300)
    one, other = (AdaptiveClassifier(svm).fit(X * [1, 1000, 1, 1], y) for svm in ("svm", SVMPlusClassifier()))
    assert one.forecast_ == other.forecast_
