"""A trained logistic model as plain arithmetic."""

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.learners.arithmetic import Arithmetic, Language, Pricing, Step, literal
from shelflife.learners.base import Model, for_each_class
from shelflife.learners.linear import KNOT, LINE, MISSING, LinearModel, Terms
from shelflife.model.trained import TrainedModel


class LogisticFormulas(Arithmetic):
    """Its probabilities are the model's final ones."""

    def __init__(
        self, model: TrainedModel, members: list[LinearModel], language: Language, pricing: Pricing
    ) -> None:
        self.model, self.members, self.columns = model, members, model.recipe.learnt_schema.columns
        super().__init__(language, len(model.recipe.classes), self.columns, self.columns, pricing)

    @staticmethod
    def can_spell(members: list[Model]) -> bool:
        return all(isinstance(member, LinearModel) for member in members)

    def scores(self, values: dict[str, str]) -> list[list[Step]]:
        parts, scores = [], []
        for at, member in enumerate(self.members):
            weights, offsets = for_each_class(member.weights), for_each_class(member.offsets)
            for code in self.codes:
                steps = [
                    Step(f"part_{at}_{code}_{column}", " + ".join(addends), ascii(self.columns[column].name))
                    for column, addends in enumerate(self._addends(member.terms, weights[code], values))
                    if addends
                ]
                offset = literal(offsets[code] + np.log(self.model.class_weights[code]))
                scores.append(
                    Step(f"member_{at}_{code}", " + ".join([offset, *(step.name for step in steps)]))
                )
                parts += steps
        self._parts = {step.name for step in parts}
        return [parts, scores]

    def probabilities(self) -> list[list[Step]]:
        policy = self.model.policy
        each = [self.softmax(f"member_{at}", f"share_{at}") for at in range(len(self.members))]
        stages = [[step for stage in together for step in stage] for together in zip(*each, strict=True)]

        def log(share: str) -> str:
            return f"LN({self.first([f'({share})', '1e-12'], '>=', [f'({share})', '1e-12'])})"

        def pooled(code: int) -> str:
            scale = str if policy.pooling == "probabilities" else log
            weights = enumerate(member.weight for member in policy.members)
            total = " + ".join(f"{literal(weight)} * {scale(f'share_{at}_{code}')}" for at, weight in weights)
            return total if scale is str else self.language.exp(total)

        stages.append([Step(f"pooled_{code}", pooled(code)) for code in self.codes])
        means = [step.name for step in stages[-1]]
        if len(means) > 2:
            return [*stages, self.shares(means, "p")]
        logs = [log(step.formula) for step in self.shares(means, "p")]
        slope, offset = map(literal, (policy.recalibration.slope, policy.recalibration.offset))
        scores = [Step("score_0", "0.0"), Step("score_1", f"{slope} * ({logs[1]} - {logs[0]}) + {offset}")]
        return [*stages, scores, *super().probabilities()]

    def contributions(self, values: dict[str, str], signs: list[str]) -> list[tuple[str, str]]:
        found = []
        for index, column in enumerate(self.columns):
            parts = (
                f"{literal(member.weight)} * {signs[code]} * {name}"
                for at, member in enumerate(self.model.policy.members)
                for code in self.codes
                if (name := f"part_{at}_{code}_{index}") in self._parts
            )
            unit = f" {column.measure}" * (column.measure or "").startswith("days")
            value = f"CAST({values[column.name]} AS TEXT) || {self.language.text(unit)}"
            text = f"{self.language.text(f'{column.name} is ')} || COALESCE({value}, 'missing')"
            found.append((" + ".join(parts) or "0.0", text))
        return found

    def _addends(self, terms: Terms, weights: Floats, values: dict[str, str]) -> list[list[str]]:
        """For each column, its weighted terms."""
        language, line = self.language, ""
        addends: list[list[str]] = [[] for _ in self.columns]
        for at, form, shape, weight in zip(terms.columns, terms.forms, terms.shapes, weights, strict=False):
            cell, (centre, spread, knot, *_, limit) = values[self.columns[at].name], shape
            if form == LINE:
                term = line = self._line(cell, shape)
            elif form == KNOT:
                term = f"ABS({line} - {literal(knot)}) / 2"
            elif form == MISSING:
                term = language.choose([(language.is_missing(cell), "1.0")], "0.0")
            else:
                beyond = f"{cell} {'>' if spread > 0 else '<'} {literal(centre)}"
                term = language.choose([(language.is_missing(cell), "0.0"), (beyond, literal(limit))], "0.0")
            addends[at] += [f"{literal(weight)} * {term}"] * bool(weight)
        runs = np.split(weights[len(terms.columns) :], terms.category_starts[1:])
        for at, run in zip(terms.category_columns, runs, strict=False):
            column, cell = self.columns[at], values[self.columns[at].name]
            cases = [
                (
                    language.is_among(cell, column, [column.categories[code]])
                    if column.kind == "category"
                    else f"{cell} >= {code}{language.conjunction}{cell} < {code + 1}",
                    literal(run[1 + code]),
                )
                for code in np.flatnonzero(run[1:] != run[0])
            ]
            addends[at] += [language.choose(cases, literal(run[0])) if cases else literal(run[0])] * bool(
                run.any()
            )
        return addends

    def _line(self, cell: str, shape: Floats) -> str:
        centre, spread, _, low, high, limit = shape
        cases = [(self.language.is_missing(cell), "0.0")] + [
            (f"{cell} {side} {literal(end)}", literal(z / np.hypot(1, z / limit)))
            for side, z in (("<", low), (">", high))
            if np.isfinite(end := float(centre) + float(z) * float(spread))
        ]
        z = f"({cell} - {literal(centre)}) / {literal(spread)}"
        # The addition keeps a tiny square from underflow, which PostgreSQL treats as an error.
        softening = f" / SQRT(1 + POWER({z} / {literal(limit)} + 1e-100, 2))" if limit < np.inf else ""
        return self.language.choose(cases, z + softening)
