import numpy as np
import polars as pl
import pytest

from shelflife import audit, compare, evaluate
from shelflife.data.spans import Span
from shelflife.simulation import inspection_line
from tests.streams import scored_log, stream

HOSTILE = "<img src=x onerror=alert(1)>$\\frac$</svg>'\"" + "w" * 80


@pytest.fixture(scope="module")
def result():
    line = (
        inspection_line(3000)
        .rename({"height_um": HOSTILE})
        .with_columns(pl.col("verdict").replace("defect", HOSTILE))
    )
    return audit(line.drop("verdict"), line["verdict"], "inspected_at", "logistic", {HOSTILE: 10})


@pytest.fixture(scope="module")
def html(result):
    return result.to_html()


@pytest.fixture
def blank(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    yield page
    page.close()


@pytest.fixture
def page(blank, html):
    blank.requests = []
    blank.on("request", lambda request: blank.requests.append(request.url))
    blank.set_content(html)
    return blank


def test_the_first_screen_has_the_verdict_the_five_answers_and_the_advice(page):
    assert "too hopeful" in page.locator("header").inner_text()
    boxes = [card.bounding_box() for card in page.locator("[data-test^=answer-], [data-test=advice]").all()]
    assert len(boxes) == 6
    assert all(box["y"] + box["height"] < 900 for box in boxes)


@pytest.mark.parametrize("command", ["audit", "compare", "evaluate"])
def test_a_phones_first_screen_has_the_decision_the_counts_and_the_next_step(blank, command):
    page, limit = blank, {"catch_at_least": {HOSTILE: 0.9}}
    (X, y), (scores, truth) = stream(1000), scored_log(np.repeat([0.9, 0.7], 1000))
    y, truth = (np.where(own, HOSTILE, "fine") for own in (y, truth))
    result = {
        "audit": lambda: audit(X, y, None, "logistic", **limit),
        "compare": lambda: compare(X, y, {HOSTILE: "logistic", "b": "boost"}, **limit),
        "evaluate": lambda: evaluate(scores, truth, baseline="fine", **limit),
    }[command]()
    page.set_viewport_size({"width": 360, "height": 640})
    page.set_content(result.to_html())
    verdict, step = page.locator("header"), page.get_by_text("Next:").bounding_box()
    assert "false alarms" in verdict.inner_text() and step["y"] + 3 * step["height"] < 640
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("img, script").count() == 0 and page.locator("[data-test=chart] svg").count() >= 3


def test_every_chart_is_drawn_and_nothing_is_fetched(page):
    charts = page.locator("[data-test=chart] svg").all()
    assert len(charts) == 8
    assert all(chart.bounding_box()["height"] > 200 for chart in charts)
    assert page.requests == []


def test_users_text_stays_text(page):
    assert page.locator("img, script").count() == 0
    assert HOSTILE in page.locator("[data-test=changes]").inner_text()


def test_it_fits_a_phone_and_prints_on_a_few_pages(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert 3 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 7


def test_a_notebook_shows_it_in_a_frame(blank, result):
    blank.set_content(result._repr_html_())
    assert "Use this model" in blank.frame_locator("iframe").locator("[data-test=verdict]").inner_text()


def test_the_same_result_gives_the_same_file(result, html, tmp_path):
    assert result.to_html(tmp_path / "report.html") == (tmp_path / "report.html").read_text("utf-8") == html


@pytest.mark.parametrize(
    ("given", "spoken"),
    [
        ("36h", "36 hours"),
        ("1w", "7 days"),
        (1, "1 row"),
        ("2.5 units", "2.5 time units"),
        ("400d", "13 months"),
    ],
)
def test_spans_are_spoken_in_a_natural_unit(given, spoken):
    assert str(Span.parse(given)) == spoken
