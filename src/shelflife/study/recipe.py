"""The recipe: all that is settled about a table once, and that every audit, training and retraining starts from."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from shelflife._support.arrays import Array
from shelflife.cells.left_out import LeftOut
from shelflife.data.column import Column
from shelflife.data.derived import Derived
from shelflife.data.forms import TableForm
from shelflife.data.frames import as_matrix, columns_of, has_names, name_of
from shelflife.data.schema import Schema
from shelflife.data.spans import Span, SpanLike
from shelflife.errors import InputError, argument
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.objective import Objective
from shelflife.learners.registry import DEFAULT

DEFAULT_TOLERANCE = 0.1


@dataclass(frozen=True)
class Settings:
    """The arguments of `AdaptiveClassifier` that bear on the result, each in one spelling."""

    estimator: Any
    costs: Any
    horizon: Span | None
    gap: Span
    random_state: int
    categorical: tuple[str, ...]
    tolerance: float
    max_rows: int | None
    catch_at_least: Any = None
    flag_at_most: Any = None
    known: tuple[str, ...] = ()
    silence: Any = None  # the class of a row that has no label once the gap is over

    @classmethod
    def checked(
        cls,
        *,
        estimator: Any,
        costs: Any,
        horizon: SpanLike | None,
        gap: SpanLike | None,
        random_state: Any,
        categorical: Any,
        tolerance: float,
        max_rows: int | None,
        catch_at_least: Any = None,
        flag_at_most: Any = None,
        known: Any = (),
        silence: Any = None,
    ) -> Self:
        if not tolerance > 0:
            raise InputError(
                f"The tolerance must be more than zero, such as 0.1 for a tenth. Got {tolerance}."
            )
        if max_rows is not None and max_rows < 1000:
            raise InputError(f"{argument('max_rows')} must be at least 1,000, got {max_rows}.")
        from sklearn.utils import check_random_state  # slow to import, and judging a log needs none of it

        is_seed = isinstance(random_state, Integral)
        return cls(
            estimator=DEFAULT if estimator is None else estimator,
            costs=costs,
            catch_at_least=catch_at_least,
            flag_at_most=flag_at_most,
            horizon=None if horizon is None else Span.parse(horizon, "The horizon"),
            gap=checked_gap(gap, silence),
            silence=silence.item() if isinstance(silence, np.generic) else silence,
            random_state=int(random_state if is_seed else check_random_state(random_state).randint(2**31))
            % 2**31,
            categorical=_names(categorical),
            known=_names(known),
            tolerance=float(tolerance),
            max_rows=None if max_rows is None else int(max_rows),
        )


def checked_gap(gap: SpanLike | None, silence: Any) -> Span:
    if gap is None and silence is not None:
        raise InputError(
            f"{argument('silence')} needs {argument('gap')}: how long news of a row may take, as in "
            f"{argument('gap', '60d')}. If all the news is in, give {argument('gap', 0)}."
        )
    return Span.parse(0 if gap is None else gap, "The gap", zero_allowed=True)


def _names(columns: Any) -> tuple[str, ...]:
    return tuple(sorted({columns} if isinstance(columns, str) else set(map(name_of, columns or ()))))


@dataclass(frozen=True)
class Roles:
    """The columns with another job than being a feature. One that came as values with no name is None here."""

    label: str | None = None
    time: tuple[str, ...] = ()
    amount: str | None = None
    weight: str | None = None
    group: str | None = None
    privileged: tuple[str, ...] = ()
    correcting_group: str | None = None
    correcting_periods: int | None = None
    given: tuple[str, ...] = ()  # the arguments besides the time that a later table needs too
    amount_known: bool = True  # when the decision is made
    groups_recur: bool = False  # the same groups turn up all through history, as they will in service


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """Each training renews only what it measures: the categories, the missing shares and the typical amount."""

    settings: Settings
    roles: Roles
    schema: Schema
    form: TableForm | None  # for an estimator that reads the table itself
    time_column: Column | None  # in which a new row may state its time
    date_parts: tuple[str, ...] = ()  # or its year, month, and any day and hour
    dated: bool  # time is dates, so the clock can stand in for it
    zone: str | None = "UTC"  # the clock that the rows' times are on
    classes: Array
    costs: Costs  # under a limit, they only weigh the classes when probabilities are compared
    limits: tuple[Limit, ...] = ()
    typical_amount: float | None  # stands in for one that is not known; None if the costs have no amounts
    columns: tuple[str, ...]  # all that were given
    left_out: dict[str, LeftOut]  # column: why
    derived: Derived | None = None

    @cached_property
    def learnt_schema(self) -> Schema:
        """The columns as the learner gets them."""
        return self.derived.schema(self.schema) if self.derived else self.schema

    @property
    def derived_from(self) -> tuple[Column, ...]:
        """The columns that a new row should have besides the features."""
        return self.derived.time if self.derived else ()

    def features_of(self, X: Any) -> Any:
        """A table without names may still have the columns that were left out."""
        names = self.schema.names
        if len(names) < len(self.columns) and not has_names(X) and len(columns_of(X)) == len(self.columns):
            return as_matrix(X)[:, list(map(self.columns.index, names))]
        return X

    @cached_property
    def objective(self) -> Objective:
        return Objective.of(self.costs, self.limits, self.typical_amount, self.roles.amount_known)
