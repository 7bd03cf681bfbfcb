"""The summaries of an audit and of a trained model."""

from dataclasses import replace

from shelflife.model.trained import TrainedModel
from shelflife.questions.forecast import current
from shelflife.questions.results import Results
from shelflife.report import answers as words
from shelflife.report.audit_sections import forecast_section, sections_of
from shelflife.report.blend import blend_sections, policy_words
from shelflife.report.summary import Answer, Summary
from shelflife.report.verdict import verdict_of
from shelflife.report.words import LossWords, data_notes, facts_of, joined, label, left_out_words, shortened


def audit_summary(results: Results) -> Summary:
    data, life, plan = results.data, results.shelf_life, results.retraining
    answers = words.answers_of({name: getattr(results, name) for name in words.QUESTIONS}, data)
    every = plan.every if plan else life.keeps if life else None
    if plan:
        question, aged = answers["shelf_life"]
        answers["shelf_life"] = question, replace(aged, advice=None)
        answers["retraining"] = "When does retraining pay?", words.retraining(plan)
    advice = [answer.advice for _, answer in answers.values() if answer.advice]
    if (changes := results.changes) and (changes.relation_changed or changes.only_moved):
        related = [shortened(change.feature) for change in changes.relation_changed]
        moved = (
            f"Only the values moved for {joined(list(map(shortened, changes.only_moved)))}."
            if changes.only_moved
            else ""
        )
        headline = (
            f"The relation to the label moved for {joined(related)}"
            if related
            else "No one feature changed its meaning"
        )
        answers["changes"] = "What changed?", Answer(headline, moved)
        advice += [f"Find out what happened to {joined(list(map(label, related)))}."] if related else []
    step = "Train it with shelflife train, or AdaptiveClassifier in Python."
    return Summary(
        command="audit",
        verdict=verdict_of(
            data, results.forecast or None, results.drift or None, every, step, ages=bool(life and life.keeps)
        ),
        facts=f"{facts_of(data)} Model: {results.model}.",
        answers=answers,
        advice=advice,
        notes=data_notes(data),
        sections=sections_of(results, LossWords.of(data)),
        left_out=left_out_words(data.left_out),
        context={"data": data, "changes": results.changes},
    )


def model_summary(model: TrainedModel) -> Summary:
    data, life, answer = model.data, model.shelf_life, current(model.forecast, model.data)
    forecast = answer or None
    loss = LossWords.of(data)
    step = "Decide new rows with shelflife predict or shelflife serve."
    return Summary(
        command="train",
        verdict=verdict_of(data, forecast, None, life.keeps if life else None, step),
        facts=f"{policy_words(model.policy)}. {facts_of(data)}",
        answers=words.answers_of({"forecast": answer, "shelf_life": life}, data),
        advice=[],
        notes=data_notes(data),
        sections=[
            *([forecast_section(forecast, data, loss)] if forecast else []),
            *blend_sections(model.policy, loss),
        ],
        left_out=left_out_words(data.left_out),
    )
