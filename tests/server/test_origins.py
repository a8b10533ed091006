"""Pages of other websites cannot use the server, whatever address it listens on."""

import pytest
from starlette.testclient import TestClient, WebSocketDenialResponse
from websockets.exceptions import InvalidStatus

from phantom_gym.server.app import create_app
from phantom_gym.server.settings import ServerSettings
from tests.support.server import INITIALIZE, ask, http_to, socket_to

FRIEND = "https://friend.invalid"
FOREIGN = [
    "http://other.invalid",
    "null",
    "http://friend.invalid",
    "http://localhost.other.invalid",
    "http://localhost:80.other.invalid",
    "http://127.0.0.1@other.invalid",
    "http://[",
]


@pytest.mark.parametrize("origin", FOREIGN)
def test_a_foreign_origin_is_refused_on_every_route_and_socket(watched_server, origin):
    with http_to(watched_server.url) as http:
        http.headers["origin"] = origin
        replies = [http.post(path, json={}) for path in ("/reset", "/step", "/mcp", "/mcp/stream")]
        replies += [http.get(path) for path in ("/state", "/schema", "/health", "/web/", "/docs")]
    assert all(reply.status_code == 403 and "--allow-origin" in reply.text for reply in replies)
    for path in ("/ws", "/mcp"):
        with pytest.raises(InvalidStatus, match="403"):
            socket_to(watched_server.url, path, origin=origin)
    assert watched_server.log.read_text() == ""


@pytest.mark.parametrize("origin", [FRIEND, "http://localhost:6274", "http://[::1]:8000"])
def test_local_pages_and_allowed_sites_are_served(watched_server, origin):
    with http_to(watched_server.url) as http, socket_to(watched_server.url, origin=origin) as link:
        assert ask(link, "state")["mode"] == "lobby"
        for path, body in (("/reset", {}), ("/mcp/stream", INITIALIZE)):
            assert http.post(path, json=body, headers={"origin": origin}).status_code == 200


def test_a_browser_is_told_that_an_allowed_site_may_read_the_answers(watched_server):
    asking = {"origin": FRIEND, "access-control-request-method": "POST"}
    with http_to(watched_server.url) as http:
        assert http.options("/reset", headers=asking).is_success
        opened = http.post("/mcp/stream", json=INITIALIZE, headers={"origin": FRIEND})
    assert opened.headers["access-control-allow-origin"] == FRIEND
    assert opened.headers["access-control-expose-headers"] == "mcp-session-id"


@pytest.mark.parametrize(("host", "status"), [("other.invalid", 421), ("friend.invalid", 200)])
def test_mcp_answers_only_to_known_names(watched_server, host, status):
    with http_to(watched_server.url) as http:
        reply = http.post("/mcp/stream", json=INITIALIZE, headers={"host": host})
    assert reply.status_code == status


@pytest.fixture(scope="module")
def image():
    """The app with the Docker image's settings. It is called in this process, on no port."""
    with TestClient(create_app(ServerSettings(host="0.0.0.0", workers=1))) as client:
        yield client


def statuses(client, host, origin, **more):
    """What a page of `origin` gets from HTTP, MCP and both sockets, when it calls `host`."""
    headers = {"host": host, "accept": "application/json", **more}
    headers |= {"origin": origin} if origin else {}
    posts = {"/reset": {}, "/mcp": {}, "/mcp/stream": INITIALIZE}
    found = {client.post(path, json=posts[path], headers=headers).status_code for path in posts}
    for path in ("/ws", "/mcp"):
        try:
            with client.websocket_connect(path, headers=dict(headers)) as link:
                link.send_json({"type": "state"})
                found.add(200 if link.receive_json() else None)
        except WebSocketDenialResponse as denial:
            found.add(denial.status_code)
    return found


@pytest.mark.parametrize(
    ("host", "origin"),
    [
        *(("localhost:8000", origin) for origin in FOREIGN),
        ("localhost:8000", "http://localhost:3000"),
        ("192.0.2.7:8000", "http://192.0.2.8:8000"),
        ("192.0.2.7:8000", "http://localhost:8000"),
        ("you-gym.hf.space", "https://other-gym.hf.space"),
        ("rebound.invalid:8000", "http://rebound.invalid:8000"),
        ("rebound.invalid:8000", "https://rebound.invalid"),
    ],
)
def test_the_image_refuses_other_pages(image, host, origin):
    assert statuses(image, host, origin) == {403}


@pytest.mark.parametrize(
    ("host", "origin"),
    [
        ("localhost:9000", "http://localhost:9000"),
        ("127.0.0.1:80", "http://127.0.0.1"),
        ("192.0.2.7:32768", "http://192.0.2.7:32768"),
        ("[2001:db8::7]:8000", "http://[2001:db8::7]:8000"),
        ("GPU-box:8000", "http://gpu-box:8000"),
        ("gpu-box.local:8000", "http://gpu-box.local:8000"),
        ("you-gym.hf.space", "https://you-gym.hf.space"),
        ("gym.invalid:8000", None),
    ],
)
def test_the_image_serves_its_own_pages_and_programs(image, host, origin):
    assert statuses(image, host, origin) == {200}


def test_a_proxy_may_name_the_host_that_the_page_asked_for(image):
    for origin, status in (("https://gym.invalid", 200), ("http://gym.invalid", 403)):
        proxy = {"x-forwarded-host": "gym.invalid"}
        assert statuses(image, "10.0.0.2:8000", origin, **proxy) == {status}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "gym.invalid", "127.0.0.1"])
def test_every_address_is_guarded_unless_a_site_is_allowed(host, monkeypatch):
    """With 127.0.0.1 in the settings, it is a launcher that has bound the other address."""
    monkeypatch.setenv("SPACE_HOST", "you-gym.hf.space")
    origins = (FOREIGN[0], "http://localhost:3000", FRIEND, "https://you-gym.hf.space")
    for allowed, expected in (((FRIEND,), [403, 403, 200, 200]), (("*",), [200] * 4)):
        app = create_app(ServerSettings(host=host, allowed_origins=allowed))
        client = TestClient(app, base_url="http://192.0.2.7:8000")
        assert [
            client.get("/health", headers={"origin": o}).status_code for o in origins
        ] == expected
