"""What the page says and does when requests hang, replies are lost and files do not load."""

import re
import shutil
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from playwright.sync_api import expect

from sorter.runtime.control import START_LIFE_S
from sorter.web.page import STATIC, page_response
from tests.daemon.rig import PATIENCE_S, wait_for
from tests.web.browsing import go_to, shows, tap
from tests.web.stations import Station, basic, fetch, free_port, listens, paused

pytestmark = pytest.mark.browser

# Gives the milliseconds from the first tap on Stop until the warning shows.
TIME_TO_WARNING = """() => { window.warned = new Promise((resolve) => {
    const warning = document.getElementById("not-stopped");
    document.getElementById("stop").addEventListener("click", ({ timeStamp }) => {
        const watcher = new MutationObserver(() => warning.hidden || resolve(performance.now() - timeStamp));
        watcher.observe(warning, { attributes: true });
    }, { once: true });
}) }"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Station(tmp_path_factory.mktemp("stop")) as station:
        yield station.serve()


@pytest.fixture
def station(served):
    served.come_to_rest()
    return served


@contextmanager
def opened(browser, port, **options):
    with browser.new_context(viewport={"width": 1280, "height": 800}, has_touch=True, **options) as context:
        page = context.new_page()
        page.set_default_timeout(1000 * PATIENCE_S)
        page.goto(f"http://127.0.0.1:{port}/", wait_until="commit")
        yield page


class Network(socketserver.ThreadingTCPServer):
    """Between the browser and the page's server. `fate` gives a request "hang", "lose-reply", "fail" or None."""

    daemon_threads = True

    def __init__(self, station):
        super().__init__(("127.0.0.1", 0), Relay)
        self.port, self.target = self.server_address[1], station.port
        self.fate, self.released = lambda _: None, threading.Event()


class Relay(socketserver.BaseRequestHandler):
    _loses_reply = False

    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target)) as server:
            threading.Thread(target=self._pass_replies, args=(server,), daemon=True).start()
            while request := self.request.recv(65_536):
                fate = self.server.fate(request)
                if fate == "fail":
                    return
                if fate == "hang":
                    self.server.released.wait()
                self._loses_reply |= fate == "lose-reply"
                server.sendall(request)

    def _pass_replies(self, server):
        with suppress(OSError):
            while (reply := server.recv(65_536)) and not self._loses_reply:
                self.request.sendall(reply)
            self.request.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def network(station):
    with Network(station) as network:
        threading.Thread(target=network.serve_forever, args=(0.05,), daemon=True).start()
        yield network
        network.released.set()
        network.shutdown()


def stops_at_once(page, station, name="Stop"):
    assert station.outputs.feeder
    tap(page, name)
    wait_for(lambda: not station.outputs.feeder, timeout_s=2.5)


@pytest.mark.parametrize(
    ("process", "locale", "warning", "news"),
    [("daemon", "en", "NOT stopped", "The feeder is off"), ("web", "zh", "尚未确认停止", "给料机已停止")],
)
def test_an_unanswered_stop_is_told_in_two_seconds_and_sent_again(browser, station, process, locale, warning, news):
    station.ask("start")
    with opened(browser, station.port, locale=locale) as page:
        expect(page.locator("body")).to_have_attribute("data-state", "running")
        page.evaluate(TIME_TO_WARNING)
        with paused(station.pids[process]):
            for _ in range(3):
                page.locator("#stop").tap()
                page.wait_for_timeout(400)
            assert page.evaluate("warned") < 2000
            expect(page.get_by_text(warning)).to_be_in_viewport()
            page.wait_for_timeout(2500)  # the first try has been given up
        expect(page.get_by_text(news)).to_be_visible()
        expect(page.get_by_text(warning)).to_be_hidden()
        wait_for(lambda: not station.outputs.feeder, timeout_s=1)
        station.come_to_rest()
        station.ask("start")
        expect(page.get_by_text(news)).to_be_hidden(timeout=2500)


def test_a_start_that_the_network_holds_up_expires(browser, station, network):
    network.fate = lambda request: "hang" if b"/api/start" in request else None
    with opened(browser, network.port) as page:
        tap(page, "Start")
        tap(page, "Start sorting")
        page.wait_for_timeout(1000 * START_LIFE_S)
        network.released.set()
        expect(page.locator("#toast")).to_contain_text("has expired")
    assert station.status["state"] == "stopped"


def test_a_start_is_for_the_product_that_was_confirmed(browser, station):
    with opened(browser, station.port, locale="zh") as page:
        tap(page, "启动")
        station.ask("product", name="other")
        expect(page.locator("#product")).to_have_text("other")
        tap(page, "开始分选")
        expect(page.locator("#toast")).to_contain_text("产品已被更换")
    assert station.status["state"] == "stopped"


def test_a_lost_reply_is_not_called_a_failure_nor_obeyed_twice(browser, station, network):
    for value in (2, 3):
        station.ask("sensitivity", grade="mouldy", value=value)
    network.fate = lambda request: "lose-reply" if request.startswith(b"POST") else None
    with opened(browser, network.port) as page:
        go_to(page, "Tune")
        tap(page, "Undo last change")
        tap(page, "Undo")
        expect(page.locator("#toast")).to_contain_text("may or may not have been done")
        assert [grade["sensitivity"] for grade in station.status["product"]["grades"] if grade["adjustable"]] == [2]
        tap(page, "Start")
        tap(page, "Start sorting")
        expect(page.locator("#toast")).to_contain_text("may have started")
        shows(page, "Running")


def test_requests_that_hang_leave_stop_a_connection(browser, station, network):
    station.ask("sensitivity", grade="mouldy", value=4)
    station.ask("start")
    network.fate = lambda request: "hang" if b"/api/undo" in request else None
    with opened(browser, network.port) as page:
        go_to(page, "Tune")
        expect(page.locator("#undo")).to_be_enabled()
        page.locator("#undo").evaluate("(undo) => { for (let taps = 0; taps < 12; taps++) undo.click(); }")
        stops_at_once(page, station)


@pytest.mark.parametrize("fate", ["fail", "hang"])
def test_stop_works_with_no_file_but_the_document(browser, station, network, fate):
    station.ask("start")
    # With main.js there, the browser asks for enough other files to use all its connections.
    network.fate = lambda request: fate if re.match(rb"GET /static/(?!js/main\.js)", request) else None
    with opened(browser, network.port, locale="zh") as page:
        expect(page.locator("#stop")).to_have_css("min-height", "60px")
        page.wait_for_timeout(500)
        stops_at_once(page, station, "停止")
        expect(page.locator("#stop-confirmed")).to_be_visible()
        if fate == "fail":
            network.fate = lambda _: None
            tap(page, "重新加载")
            shows(page, "已停止")
            expect(page.locator("#incomplete")).to_be_hidden()


def test_a_damaged_language_file_leaves_the_page_in_english(tmp_path):
    folder = shutil.copytree(STATIC, tmp_path / "static")
    (folder / "lang/zh.json").write_text('{"page": ')
    (folder / "views.css").unlink()
    assert b'"stop": "Stop"' in page_response(folder).body


def test_wrong_passwords_from_its_own_address_do_not_lock_a_screen_out(browser, station):
    port, password = free_port(), "seven beans"
    station.ask("start")
    with station.second_server(web={"port": port, "password": password}):
        wait_for(lambda: listens(port))
        with opened(browser, port, http_credentials={"username": "", "password": password}) as page:
            shows(page, "Running")
            for _ in range(6):  # until the wait is 4 s
                wait_for(lambda: fetch(port, "/", headers=basic(time.time_ns())).code == 401)
            stops_at_once(page, station)
            assert fetch(port, "/api/status", headers=basic(password)).code == 429
