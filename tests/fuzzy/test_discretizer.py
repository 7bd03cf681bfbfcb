import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from shelflife import EntropyDiscretizer, InputError
from shelflife.learners.fuzzy import entropy_cuts
from shelflife.learners.fuzzy.cuts import halved, optimal_ladder
from shelflife.learners.fuzzy.ordered import OrderedColumn
from tests.fuzzy import naive

VALUES = [1, 2, 3, 3, 4, 5, 5, 6, 6, 7, 8, 8, 9, 10, 11, 11, 12]
CLASSES = [3, 3, 1, 1, 1, 2, 2, 1, 3, 3, 3, 3, 3, 2, 1, 1, 1]


def cuts_of(values, labels, weights=None, **settings):
    return EntropyDiscretizer(**settings).fit(np.reshape(values, (-1, 1)), labels, weights).cuts_[0]


def ordered(values, codes):
    return OrderedColumn.of(np.asarray(values), np.asarray(codes, np.int32), np.ones(len(values)), 4)


@parametrize_with_checks(
    [EntropyDiscretizer(), EntropyDiscretizer(3, output="memberships", shape="gaussian", simplify="auto")]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_boundary_points_of_the_patents_example():
    column = ordered(VALUES, CLASSES)
    assert column.cuts_at(column.boundaries()[0][1:-1]).tolist() == [2.5, 4.5, 5.5, 6.5, 9.5, 10.5]


@pytest.mark.parametrize(
    ("count", "bits"), list(enumerate([1.495824, 1.229212, 1.001150, 0.705882, 0.420309], 1))
)
def test_entropies_of_the_patents_example(count, bits):
    cuts = cuts_of(VALUES, CLASSES, n_intervals=count)
    assert naive.entropy(VALUES, CLASSES, cuts) == pytest.approx(bits, abs=1e-6)


def test_cuts_match_brute_force():
    random = np.random.default_rng(0)
    for trial in range(200):
        size, count = random.integers(2, 16), random.integers(1, 6)
        values, labels = random.integers(-5, 6, size), random.integers(3, size=size)
        weights = random.uniform(0.1, 3, size) if trial % 2 else None
        found = naive.entropy(values, labels, cuts_of(values, labels, weights, n_intervals=count), weights)
        assert found == pytest.approx(naive.least_entropy(values, labels, count, weights), abs=1e-9)


@pytest.mark.parametrize("size", [0, 1, 5, 3000])
def test_sorting_matches_numpy(size):
    random = np.random.default_rng(size)
    extremes = random.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, -1e308, 1e308], size)
    for values in (
        random.normal(size=size),
        1.7e9 + random.random(size),
        -1e9 - random.random(size),
        extremes,
    ):
        codes, weights = random.integers(4, size=size).astype(np.int32), random.random(size)
        column = OrderedColumn.of(values, codes, weights, 4)
        order = [row for row in np.argsort(values, kind="stable") if np.isfinite(values[row])]
        assert np.array_equal(column.values, values[order])
        assert np.array_equal(column.codes, codes[order])
        places = np.sort(random.integers(len(order) + 1, size=9))
        expected = [np.bincount(codes[order][:at], weights[order][:at], 4) for at in places]
        assert column.counts_before(places) == pytest.approx(np.array(expected))


def test_closing_in_comes_near_the_exact_optimum():
    random = np.random.default_rng(0)
    for frequency in (1, 3, 6):
        values = random.normal(size=6000)
        column = ordered(values, np.sin(frequency * values) + random.normal(size=6000) > 0)
        exact, quick = (optimal_ladder(column, 8, limit).entropies for limit in (10_000, 1024))
        assert quick == pytest.approx(exact, rel=1e-3)


def test_a_narrow_pure_band_is_found_among_many_boundary_points():
    labels = np.random.default_rng(0).integers(2, size=200_000)
    labels[123_400:123_470] = 1
    assert cuts_of(np.arange(200_000), labels) == pytest.approx([123_400, 123_470], abs=15)


def test_description_length_finds_a_band_and_leaves_noise_whole():
    random = np.random.default_rng(0)
    X = random.uniform(size=(4000, 6))
    y = random.random(4000) < np.where((X[:, 0] > 0.4) & (X[:, 0] < 0.6), 0.25, 0.05)
    band, *noise = EntropyDiscretizer().fit(X, y).cuts_
    assert band == pytest.approx([0.4, 0.6], abs=0.02)
    assert not any(map(len, noise))
    assert np.array_equal(entropy_cuts(X[:, 0], y, 2, 8), band)


@pytest.mark.parametrize(("min_gain", "count"), [(0.18, 0), (0.17, 4)])
def test_the_gain_rule_stops_at_the_first_small_gain(min_gain, count):
    assert len(cuts_of(VALUES, CLASSES, criterion="gain", min_gain=min_gain, max_intervals=5)) == count


def test_rescaling_improves_on_equal_frequencies():
    values = np.arange(1000.0)
    labels = (values > 150).astype(int) + (values > 800)
    rescaled = naive.entropy(values, labels, cuts_of(values, labels, n_intervals=3, search="rescale"))
    assert rescaled < naive.entropy(values, labels, [333, 666]) / 2


@pytest.mark.parametrize("how", ["joint", "pairwise", "auto"])
def test_simplifying_drops_cuts_that_another_column_makes_needless(how):
    random = np.random.default_rng(0)
    cause, other = random.uniform(size=(2, 4000))
    y = random.random(4000) < 0.05 + 0.55 * (cause > 0.5) + 0.35 * (other > 0.5)
    X = np.column_stack([cause + random.normal(0, 0.2, 4000), cause, other])
    X[::10, 2] = np.nan
    assert len(EntropyDiscretizer().fit(X, y).cuts_[0])
    assert [len(cuts) for cuts in EntropyDiscretizer(simplify=how).fit(X, y).cuts_] == [0, 1, 1]


def test_a_column_is_kept_for_the_rows_where_a_better_one_is_missing():
    random = np.random.default_rng(0)
    cause = random.uniform(size=4000)
    X = np.column_stack(
        [np.where(random.random(4000) < 0.2, np.nan, cause), cause + random.normal(0, 0.3, 4000)]
    )
    assert all(map(len, EntropyDiscretizer(simplify="joint").fit(X, cause > 0.5).cuts_))


def test_halving_splits_the_fullest_interval_that_has_two_values():
    column = ordered([0] * 90 + list(range(1, 11)), [0] * 100)
    assert column.cuts_at(halved(column, np.empty(0, int), 3)).tolist() == [0.5, 5.5]


@pytest.mark.parametrize(
    ("shape", "value", "expected"),
    [
        ("triangle", 0, [1, 0, 0]),
        ("triangle", 4, [0, 1, 0]),
        ("triangle", 2.5, [0.5, 0.5, 0]),
        ("triangle", 50, [0, 0, 1]),
        ("ramp", 2, [0.5, 0.5, 0]),
        ("ramp", 7, [0, 0.25, 0.75]),
        ("gaussian", 4, [1 / 16, 1, 1 / 16]),
        ("ramp", np.nan, [1, 1, 1]),
    ],
)
def test_memberships(shape, value, expected):
    model = EntropyDiscretizer(3, output="memberships", shape=shape)
    model.fit([[0], [1], [3], [5], [7], [16]], [0, 0, 1, 1, 0, 0])  # intervals 0 to 2, 2 to 6 and 6 to 16
    assert model.transform([[value]])[0] == pytest.approx(expected)


def test_frames_keep_names_categories_and_missing_values():
    X = pd.DataFrame({"size": [1, 2, 8, 9, None], "line": ["a", "b", "a", None, "b"], "empty": np.nan})
    model = EntropyDiscretizer(2).fit(X, [0, 0, 1, 1, 1])
    np.testing.assert_array_equal(model.transform(X)[:, :2].T, [[0, 0, 1, 1, np.nan], [0, 1, 0, np.nan, 1]])
    table = model.set_params(output="memberships").set_output(transform="pandas").transform(X)
    assert list(table) == ["size is low", "size is high", "line is a", "line is b", "empty is medium"]


def test_neighbouring_floats_are_still_parted():
    X = np.array([[np.nextafter(1, 0)], [1.0]])
    assert EntropyDiscretizer(2).fit_transform(X, [0, 1]).ravel().tolist() == [0, 1]


@pytest.mark.parametrize(
    "setting", [{"n_intervals": 0}, {"shape": "bell"}, {"min_gain": -1}, {"simplify": True}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        cuts_of(VALUES, CLASSES, **setting)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2, 3], [0, 1, 2], 2), "from 0 to 1"),
        (([1, 2, 3], [0, -1, 1], 2), "from 0 to 1"),
        (([1, 2, 3], ["a", "b", "a"], 2), "from 0 to 1"),
        (([1, 2, 3], [0, 1], 2), "a class for each"),
        ((["a", "b"], [0, 1], 2), "column of numbers"),
        (([1, 2], [0, 1], 2, 0), "max_intervals"),
    ],
)
def test_entropy_cuts_refuses_what_it_cannot_count(arguments, message):
    with pytest.raises(InputError, match=message):
        entropy_cuts(*arguments)
