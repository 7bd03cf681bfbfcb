"""A trained logistic model as plain arithmetic."""

from collections import defaultdict

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.data.column import Column
from shelflife.learners.arithmetic import Arithmetic, Language, Pricing, Step, literal
from shelflife.learners.base import Model, in_all_classes
from shelflife.learners.dense import WILD
from shelflife.learners.logistic import LogisticModel
from shelflife.model.trained import TrainedModel


class LogisticFormulas(Arithmetic):
    """Its probabilities are the model's final ones."""

    def __init__(
        self, model: TrainedModel, members: list[LogisticModel], language: Language, pricing: Pricing
    ) -> None:
        self.model, self.members, self.columns = model, members, model.recipe.learnt_schema.columns
        super().__init__(language, len(model.recipe.classes), self.columns, self.columns, pricing)

    @staticmethod
    def can_spell(members: list[Model]) -> bool:
        return all(isinstance(member, LogisticModel) for member in members)

    def scores(self, values: dict[str, str]) -> list[list[Step]]:
        parts, scores = [], []
        for at, member in enumerate(self.members):
            weights = in_all_classes(member.weights, member.seen, len(self.codes))
            terms = self._terms(member, values)
            for code in self.codes:
                own = [
                    Step(
                        f"part_{at}_{code}_{place}",
                        self._part(column, terms[place], weights[:, code]),
                        ascii(column.name),
                    )
                    for place, column in enumerate(self.columns)
                    if weights[:, code].any()
                ]
                offset = member.offsets[member.seen == code].sum() if code in member.seen else -1e3
                offset += np.log(self.model.class_weights[code])
                scores.append(
                    Step(f"member_{at}_{code}", " + ".join([literal(offset), *(step.name for step in own)]))
                )
                parts += own
        self._parts = {step.name for step in parts}
        return [parts, scores]

    def probabilities(self) -> list[list[Step]]:
        policy, each = (
            self.model.policy,
            [self.softmax(f"member_{at}", f"share_{at}") for at in range(len(self.members))],
        )
        stages = [[step for stage in together for step in stage] for together in zip(*each, strict=True)]
        means = [
            " + ".join(
                f"{literal(member.weight)} * share_{at}_{code}" for at, member in enumerate(policy.members)
            )
            for code in self.codes
        ]
        if len(means) > 2:
            return [*stages, [Step(f"p_{code}", mean) for code, mean in enumerate(means)]]
        logs = [f"LN({self.first([f'({mean})', '1e-12'], '>=', [f'({mean})', '1e-12'])})" for mean in means]
        slope, offset = map(literal, (policy.recalibration.slope, policy.recalibration.offset))
        scores = [Step("score_0", "0.0"), Step("score_1", f"{slope} * ({logs[1]} - {logs[0]}) + {offset}")]
        return [*stages, scores, *super().probabilities()]

    def contributions(self, values: dict[str, str], signs: list[str]) -> list[tuple[str, str]]:
        found = []
        for place, column in enumerate(self.columns):
            parts = (
                f"{literal(member.weight)} * {signs[code]} * {name}"
                for at, member in enumerate(self.model.policy.members)
                for code in self.codes
                if (name := f"part_{at}_{code}_{place}") in self._parts
            )
            unit = f" {column.measure}" * (column.measure or "").startswith("days")
            value = f"CAST({values[column.name]} AS TEXT) || {self.language.text(unit)}"
            text = f"{self.language.text(f'{column.name} is ')} || COALESCE({value}, 'missing')"
            found.append((" + ".join(parts) or "0.0", text))
        return found

    def _part(self, column: Column, terms: list[tuple[int, str]], weights: Floats) -> str:
        """A category's or an hour's terms are tests, of which at most one holds."""
        if column.kind == "category" or column.measure == "hour":
            cases = [(test, literal(weights[at])) for at, test in terms]
            return self.language.choose(cases, "0.0") if cases else "0.0"
        return " + ".join(f"{literal(weights[at])} * {term}" for at, term in terms)

    def _terms(self, member: LogisticModel, values: dict[str, str]) -> dict[int, list[tuple[int, str]]]:
        """For each column, its places in the encoder's output, and how each is spelled."""
        encoder, choose, is_missing = member.encoder, self.language.choose, self.language.is_missing
        cells, spelled = [values[column.name] for column in self.columns], []
        for at, cell in enumerate(cells[place] for place in encoder.numbers):
            cases = [(is_missing(cell), literal(encoder.fills[at]))]
            ends = zip("<>", encoder.bounds[:, at], strict=True)
            cases += [
                (f"{cell} {side} {literal(end)}", literal(end)) for side, end in ends if np.isfinite(end)
            ]
            spelled.append(
                f"({choose(cases, cell)} - {literal(encoder.centres[at])}) / {literal(encoder.spreads[at])}"
            )
        spelled += [choose([(is_missing(cells[place]), "1.0")], "0.0") for place in encoder.gappy]
        for place, code in zip(encoder.indicator_columns, encoder.indicator_codes.astype(int), strict=True):
            column, cell = self.columns[place], cells[place]
            if column.kind == "category":
                spelled.append(self.language.is_among(cell, column, [column.categories[code]]))
            else:
                spelled.append(f"{cell} >= {code}{self.language.conjunction}{cell} < {code + 1}")
        for side, at in encoder.wild.T:
            cell = cells[encoder.numbers[at]]
            beyond = f"{cell} {'<>'[side]} {literal(encoder.fences[side, at])}"
            spelled.append(choose([(is_missing(cell), "0.0"), (beyond, literal(WILD))], "0.0"))
        terms = defaultdict(list)
        for at, (place, term) in enumerate(zip(encoder.columns.tolist(), spelled, strict=True)):
            terms[place].append((at, term))
        return terms
