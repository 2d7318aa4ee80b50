import grp
import os
import pwd
import socket

import pytest

from sorter.plant.peers import may_drive, owner_of
from sorter.web.guard import Password, Screens
from tests.daemon.rig import wait_for
from tests.web.stations import NOBODY, Station, basic, fetch, free_port, listens

SECRET = "花生: seven beans"


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    with Station(tmp_path_factory.mktemp("guard"), web={"names": "Sorter.Plant"}) as station:
        yield station.serve()


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9", "127.0.0.1:8040", "[::1]:80", "sorter.plant"])
def test_its_own_names_are_answered(station, host):
    assert fetch(station.port, "/api/status", headers={"Host": host, "Origin": f"http://{host}"}).code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "other.example@localhost"},
        {"Host": ""},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_and_names_are_refused(station, headers):
    for path in ("/", "/api/status", "/api/picture", "/metrics", "/health", "/report.csv?lot=a"):
        assert fetch(station.port, path, headers=headers).code == 403
    assert fetch(station.port, "/api/start", {}, headers).code == 403
    assert station.status["state"] == "stopped"


@pytest.mark.parametrize(
    ("path", "body", "headers", "code"),
    [
        ("/api/start", None, {}, 404),
        ("/api/start", {}, {"Content-Type": "text/plain"}, 415),
        ("/api/record", {}, {}, 404),
        ("/api/product", {"file": "product.yaml"}, {}, 400),
        ("/api/start", {"by": "someone else"}, {}, 400),
        ("/api/start", b"[" * 4000, {}, 400),
        ("/api/start", b"\xff{", {}, 400),
        ("/api/start", {"dry": "perhaps"}, {}, 409),
        ("/api/lot_start", {"name": "x" * 5000}, {}, 413),
        ("/api/lot_start", {"name": "\ud800"}, {}, 409),
        ("/api/sensitivity", b'{"grade": "mouldy", "value": NaN}', {}, 409),
        ("/api/preview?grade=mouldy&value=1e9", None, {}, 409),
        ("/report.html?lot=%00", None, {}, 409),
        ("/report.html?lot=--help", None, {}, 409),
        ("/static/../app.py", None, {}, 404),
        ("/api/status", None, {"X-Forwarded-For": "127.0.0.1"}, 403),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_requests_change_nothing(station, path, body, headers, code):
    reply = fetch(station.port, path, body, headers)
    assert reply.code == code
    framed_by = "self" if path.startswith("/report.") and code == 409 else "none"  # the screen reads why it failed
    assert f"frame-ancestors '{framed_by}'" in reply.headers["Content-Security-Policy"]
    status = station.status
    assert (status["state"], status["lot"], status["can_undo"]) == ("stopped", None, False)


def test_a_head_that_never_ends_is_cut_off(station):
    with socket.create_connection(("127.0.0.1", station.port), 30) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nLong: " + b"x" * 20_000)
        assert client.recv(12) in (b"HTTP/1.1 400", b"HTTP/1.1 431")


def test_another_user_of_the_pc_gets_only_the_health_and_open_metrics(station):
    port = free_port()
    with station.stranger(web={"port": port, "open_metrics": True}) as owner:
        wait_for(lambda: listens(port))
        codes = [fetch(port, path, owner=owner).code for path in ("/", "/api/status", "/health", "/metrics")]
        assert codes == [403, 403, 200, 200]
        refusal = fetch(port, "/api/start", {}, owner=owner)
    assert refusal.code == 403
    assert b"control_group" in refusal.body
    assert station.status["state"] == "stopped"


def test_a_password_is_asked_of_everyone_and_never_logged(station):
    port = free_port()
    with station.second_server(web={"port": port, "password": SECRET}) as process:
        wait_for(lambda: listens(port))
        assert fetch(port, "/").headers["WWW-Authenticate"].startswith("Basic")
        assert fetch(port, "/api/start", {}).code == 401
        assert fetch(port, "/", headers={"Authorization": "Basic \xe9"}).code == 401
        assert fetch(port, "/metrics").code == 200
        assert fetch(port, "/metrics", headers={"Forwarded": "for=unknown"}).code == 401
        assert fetch(port, "/api/status", headers=basic(SECRET)).json()["state"] == "stopped"
        assert fetch(port, "/api/start", {}, basic(SECRET) | {"Origin": "http://other.example"}).code == 403
        codes = [fetch(port, "/", headers=basic(f"guess{number}")).code for number in range(8)]
        assert codes[:5] == [401] * 5
        assert 429 in codes[5:]
        log = process.communicate(timeout=30)[1]
    assert "wrong password" in log
    assert "guess" not in log
    assert SECRET not in log


def test_guessing_locks_out_only_the_guesser():
    password = Password(SECRET)

    def code(guess, who):
        refusal = password.refusal(basic(guess)["Authorization"], who)
        return refusal and refusal.status_code

    assert {code("the old one", "panel") for _ in range(20)} == {401}
    assert [code(number, "guesser") for number in range(6)] == [401] * 5 + [429]
    assert (code(SECRET, "guesser"), code(SECRET, "panel")) == (429, None)
    assert [code(number, f"address {number}") for number in range(1000)].count(401) < 120


def test_a_screens_mark_cannot_be_made_up_and_does_not_allow_guessing():
    screens, password = Screens(), Password(SECRET)
    mark = screens.new_mark()
    name = screens.name_in(mark)
    assert name
    assert not any(screens.name_in(other) for other in ("", name, f"0{mark}", "花.生", Screens().new_mark()))
    codes = [password.refusal(basic(number)["Authorization"], "panel", name).status_code for number in range(6)]
    assert codes == [401] * 5 + [429]


def test_a_connection_has_its_owner_until_it_is_closed():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        ends = client.getsockname(), server.getsockname()
        assert owner_of(*ends) == os.geteuid()
        assert owner_of(ends[1], (ends[1][0], 1)) is None  # the kernel offers the listener
        client.close()
        assert owner_of(*ends) is None  # the kernel says root


def test_the_control_group_admits_its_members():
    group = grp.getgrgid(pwd.getpwuid(NOBODY).pw_gid).gr_name
    assert may_drive(NOBODY, group)
    assert not any(
        may_drive(*each) for each in [(NOBODY, None), (NOBODY, "root"), (NOBODY, "none such"), (None, group)]
    )
