from types import SimpleNamespace

import pytest

from shelflife import InputError, audit
from shelflife.data.spans import Span
from shelflife.questions.retraining import plan_retraining
from shelflife.questions.shelf_life import Age, ShelfLife
from tests.streams import stream


@pytest.mark.parametrize(("price", "volume"), [(10, 10_000), (200, 10_000), (200, 500_000)])
def test_steady_decay_gives_the_square_root_rule(price, volume):
    slope, loss, horizon = 0.001, 0.2, Span(1000, "rows")
    ages = tuple(Age(Span(age, "rows"), *[slope * age] * 3) for age in range(400, 2001, 400))
    life = ShelfLife(Span(100, "rows"), None, None, ages[-1].age, 0.1, ages, fresh_loss=loss)
    plan = plan_retraining(life, SimpleNamespace(horizon=horizon), horizon, 1, price, volume)
    assert plan.every.length == pytest.approx((2 * price * 1000 / (volume * loss * slope)) ** 0.5, rel=0.06)


def test_retraining_pays_only_where_models_age():
    moving, steady = (
        audit(*stream(3000, turn=turn), None, "logistic", retrain_cost=5, volume=5000) for turn in (2.5, 0)
    )
    assert str(moving).startswith(f"Use this model, and retrain it every {moving.retraining.every}")
    assert steady.retraining.every is None and moving.forecast.rows == 5000


@pytest.mark.parametrize("options", [{"retrain_cost": 5}, {"retrain_cost": -1, "volume": 10}, {"volume": 0}])
def test_a_price_needs_a_volume_and_both_must_make_sense(options):
    with pytest.raises(InputError, match=r"volume|retrain_cost"):
        audit(*stream(300), None, "logistic", **options)
