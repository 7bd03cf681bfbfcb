import socket
import subprocess
import sys

import pytest

from shelflife import InputError
from shelflife.cli import service
from shelflife.service.web.access import token_for
from tests.service.helpers import serving

TOKEN = "a-token-of-some-length"


def test_every_route_but_the_health_check_needs_the_token(model_file, tmp_path):
    with serving(model_file, tmp_path / "store.db", TOKEN) as client:
        right = {"Authorization": f"Bearer {TOKEN}", "Host": "decisions.example"}
        paths = client.get("/openapi.json", headers=right).json()["paths"]
        for wrong in (None, "Bearer", f"Bearer {TOKEN}x", TOKEN, "Basic !", b"Bearer \xff"):
            for path in paths.keys() - {"/healthz"}:
                headers = {"Authorization": wrong} if wrong else {}
                reply = client.request(next(iter(paths[path])), path, json={"features": {}}, headers=headers)
                assert reply.status_code == 401 and TOKEN not in reply.text
        assert client.get("/healthz").status_code == 200
        assert client.get("/v1/status", headers=right).json()["decisions"] == 0
        assert client.post("/v1/decisions", json={"features": {}}, headers=right).status_code == 200
        assert client.get("/").headers["www-authenticate"].startswith("Basic")
        assert client.get("/", auth=("anyone", TOKEN)).status_code == 200


def test_without_a_token_only_this_machines_names_are_answered(lite):
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000"):
        assert lite.get("/v1/status", headers={"Host": host}).status_code == 200
    for host in ("rebound.example", "localhost.example", "127.0.0.1.example:80", "", "[", b"\xff"):
        assert lite.get("/v1/status", headers={"Host": host}).status_code == 403


def test_what_a_form_or_a_plain_fetch_can_post_is_refused(lite):
    for kind in (None, "text/plain", "text/plain; application/json", "application/x-www-form-urlencoded"):
        for path in ("/v1/decisions", "/v1/labels", "/v1/retrainings", "/v1/rollback"):
            reply = lite.post(
                path, content='{"features": {}}', headers={"Content-Type": kind} if kind else {}
            )
            assert reply.status_code == 415
    preflight = lite.options("/v1/decisions", headers={"Origin": "https://other.example"})
    assert preflight.status_code == 405 and "access-control-allow-origin" not in preflight.headers


def test_a_token_is_needed_beyond_loopback_and_must_be_long(tmp_path, monkeypatch):
    assert token_for("::1", None) is None
    for host in ("0.0.0.0", "", "::", "decisions.example"):
        with pytest.raises(InputError, match="needs a token"):
            token_for(host, None)
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    assert token_for("0.0.0.0", str(tmp_path / "token")) == TOKEN
    for weak in ("", "short"):
        monkeypatch.setenv("SHELFLIFE_TOKEN", weak)
        with pytest.raises(InputError, match="at least 16"):
            token_for("127.0.0.1", None)


def test_a_start_that_cannot_work_says_why_and_makes_no_store(model_file, tmp_path, shelflife):
    (tmp_path / "other.csv").write_text("a,label\n1,ok\n")
    command = ("serve", model_file, "--store", tmp_path / "store.db", "--port")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, words in [
            ((taken.getsockname()[1],), "Cannot listen"),
            ((0, "--margin", 1), "margin"),
            ((0, "--retrain-every", "often"), "--retrain-every"),
            ((0, "--history", tmp_path / "other.csv"), "no column"),
            ((0, "--token-file", tmp_path / "none"), "--token-file"),
        ]:
            status, _, notes = shelflife(*command, *options)
            assert status == 2 and words in notes
    assert not (tmp_path / "store.db").exists()


def test_the_extra_is_named_when_absent_and_not_imported_for_help(shelflife, monkeypatch):
    monkeypatch.setattr(service, "find_spec", lambda name: None)
    assert "`serve` extra" in shelflife("serve", "model.shelf")[2]
    code = (
        "import sys, shelflife.cli; sys.exit(bool({'sqlalchemy', 'starlette', 'numpy'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
