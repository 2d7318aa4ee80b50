import re
import signal
import subprocess
import sys

from tests.web.stations import fetch

SERVER = """
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from sorter.errors import SorterError
from sorter.web.standalone import serve_standalone

def refuse(_):
    raise SorterError("Not so.")

serve_standalone([Route("/", lambda _: PlainTextResponse("here")), Route("/no", refuse)], open_browser=False)
"""


def test_a_page_is_served_on_loopback_under_the_guard_until_ctrl_c():
    with subprocess.Popen([sys.executable, "-c", SERVER], stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", server.stdout.readline())[1])
            assert fetch(port, "/").body == b"here"
            assert fetch(port, "/static/icon.svg").code == 200
            assert fetch(port, "/no").json() == {"error": "Not so."}
            assert fetch(port, "/", headers={"Origin": "http://elsewhere.invalid"}).code == 403
            server.send_signal(signal.SIGINT)
            assert server.wait(30) == 0
        finally:
            server.kill()
