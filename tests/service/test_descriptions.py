import polars as pl

from shelflife import AdaptiveClassifier, save
from shelflife.report.words import shortened
from tests.service.helpers import payments, serving


def test_every_post_has_a_body_and_an_example_is_accepted(lite, monkeypatch):
    monkeypatch.setattr(lite.supervisor, "_launch", lambda *_: None)
    paths = lite.get("/openapi.json").json()["paths"]
    bodies = {path: own["post"]["requestBody"] for path, own in paths.items() if "post" in own}
    assert len(bodies) > 3 and all(body["required"] for body in bodies.values())
    example = bodies["/v1/retrainings"]["content"]["application/json"]["example"]
    assert lite.post("/v1/retrainings", json=example).status_code == 202


def test_a_cut_name_keeps_both_ends():
    assert shortened("abcdefghij", 6) == "abc…ij"
    assert shortened("abcdef", 6) == "abcdef"


def test_the_page_tells_long_names_apart(tmp_path):
    score, amount, fraud, ok = names = [f"{'long_' * 9}{n}{'_name' * 9}" for n in range(4)]
    table = payments(200).with_columns(pl.col("label").replace({"fraud": fraud, "ok": ok}))
    table = table.rename({"score": score, "amount": amount})
    save(AdaptiveClassifier("logistic", n_jobs=1).fit(table, "label"), tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.feed(table, "d")
        page = client.get("/").text
    assert all(f'<th scope="row">{name}' in page for name in names)
