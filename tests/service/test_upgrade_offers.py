import re
import socket

import pytest

from tests.service.helpers import serving

BODY = b'{"features": {"score": 1}}'
HEAD = (
    b"POST /v1/decisions?reasons=1 HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade, HTTP2-Settings\r\n"
    b"Upgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\nContent-Type: application/json\r\n"
)
SIZED = b"Content-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY)
CLOSE = b"Connection: close\r\n"


@pytest.fixture(scope="module")
def server(model_file, tmp_path_factory):
    with serving(model_file, tmp_path_factory.mktemp("store") / "store.db") as client:
        yield client


@pytest.fixture
def line(server):
    with socket.create_connection(("127.0.0.1", server.base_url.port), 10) as connection:
        yield connection


def statuses(line):
    with line.makefile("rb") as replies:
        return list(map(int, re.findall(rb"HTTP/1.1 (\d+)", replies.read())))


@pytest.mark.parametrize("rest", [SIZED, CHUNKED])
def test_requests_that_offer_http2_are_each_answered_once(server, line, rest):
    before = server.status()["decisions"]
    bodiless = HEAD.replace(b"POST /v1/decisions", b"GET /healthz") + b"\r\n"
    line.sendall(HEAD + rest + bodiless + HEAD.replace(b"h2c", b"websocket") + rest + HEAD + CLOSE + rest)
    assert statuses(line) == [200] * 4
    assert server.status()["decisions"] == before + 3


@pytest.mark.parametrize("rest", [SIZED, CHUNKED])
def test_the_body_may_come_later(line, rest):
    framing, gap, body = rest.partition(b"\r\n\r\n")
    line.sendall(HEAD + b"Expect: 100-continue\r\n" + framing + gap)
    assert line.recv(1000).startswith(b"HTTP/1.1 100")
    line.sendall(body + HEAD + CLOSE + rest)
    assert statuses(line) == [200, 200]


@pytest.mark.parametrize(
    "sent",
    [
        HEAD + b"Transfer-Encoding: chunked\r\n\r\nnonsense\r\n",
        b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ],
)
def test_malformed_requests_are_still_refused(line, sent):
    line.sendall(sent)
    assert statuses(line) == [400]
