"""The shipped rules and dashboard, in a real Prometheus that scrapes three real daemons."""

import json
import re
import shutil
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from urllib.parse import urlencode

import yaml

from tests.daemon.rig import ROOT, wait_for
from tests.records.checked_lots import check_lot, printed, sort_lot
from tests.web.stations import Station, fetch, free_port, listens, program

SMALL_CAMERA = {"frames_per_s": 15, "simulation": {"items_per_s": 20}}


@contextmanager
def scraping(folder, stations):
    """As shipped, but for the targets and the intervals. Gives a function that asks it a query."""
    shutil.copytree(ROOT / "deploy/prometheus", folder)
    targets = [{"targets": [f"127.0.0.1:{each.port}"], "labels": {"instance": name}} for name, each in stations.items()]
    (folder / "sorter-lines.yml").write_text(yaml.safe_dump(targets))
    settings = yaml.safe_load((folder / "prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    port = free_port()

    def ask(query, **span):
        reply = fetch(port, f"/api/v1/query{'_range' if span else ''}?{urlencode({'query': query} | span)}")
        assert reply.code == 200, reply.body
        return reply.json()["data"]["result"]

    options = "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"
    with subprocess.Popen([program("prometheus"), *options, "--log.level=warn"], cwd=folder) as process:
        try:
            wait_for(lambda: listens(port) and fetch(port, "/-/ready").code == 200)
            yield ask
        finally:
            process.kill()


def by(series, *labels):
    return {" ".join(each["metric"].get(label, "") for label in labels): float(each["value"][1]) for each in series}


def dashboard_queries():
    dashboard = json.loads((ROOT / "deploy/grafana/sorter.json").read_text())
    line = next(each for each in dashboard["templating"]["list"] if each["name"] == "line")
    yield re.fullmatch(r"label_values\((.*), instance\)", line["query"])[1]
    for panel in dashboard["panels"]:
        yield from (target["expr"].replace("$line", line["allValue"]) for target in panel["targets"])


def test_three_lines_of_which_one_is_faulted(tmp_path):
    for name in "abc":
        (tmp_path / name).mkdir()
    stations = {name: Station(tmp_path / name, camera=SMALL_CAMERA) for name in "abc"}
    for name, missed in (("a", 0), ("b", 40)):
        (data := stations[name].data).mkdir()
        check_lot(data, sort_lot(data, lot="Field 7", kept=300, missed=missed, removed=20), lot="Field 7")
    with ExitStack() as stack:
        ask = stack.enter_context(scraping(tmp_path / "prometheus", stations))
        for station in stations.values():
            stack.enter_context(station).serve()
        wait_for(lambda: len(ask("sorter_lot_verdict")) == 2 and len(ask("sorter_up == 1")) == 3)
        started_at = time.time()
        for station in stations.values():
            station.start_sorting()
        wait_for(lambda: len(ask("instance:sorter_reject_share:ratio1m > 0")) == 3)
        stations["b"].board.set_interlock("air")
        stations["b"].until(lambda status: status["state"] == "faulted")
        for station in stations.values():
            station.ask("stop")

        def totals_match():
            counted = sum(
                (Counter(printed("status", "--data", s.data)["outcomes"]) for s in stations.values()), Counter()
            )
            return +Counter(by(ask("job:sorter_items:sum"), "outcome")) == counted and counted["ejected"]

        wait_for(totals_match)
        wait_for(lambda: by(ask("job:sorter_lines:count"), "state") == {"stopped": 2, "faulted": 1})
        firing = 'ALERTS{alertstate="firing"}'
        wait_for(lambda: len(ask(firing)) > 1)
        assert by(ask(firing), "alertname", "instance", "code", "lot").keys() == {
            "SorterFaulted b air ",
            "SorterLotFailed b  Field 7",
        }
        assert by(ask('job:sorter_lot_verdict:worst{lot="Field 7"}'), "verdict") == {"fail": 1}
        reported = printed("report", "Field 7", "--data", stations["b"].data)["accepted_defect_percent"]
        assert by(ask('round(1e5 * sorter_lot_accepted_defect_ratio{instance="b"})'), "figure") == {
            figure: round(1e3 * percent) for figure, percent in reported.items()
        }
        assert [
            query for query in dashboard_queries() if not ask(query, start=started_at, end=time.time(), step=1)
        ] == []


def test_the_shipped_settings_are_valid_and_the_slow_alerts_come():
    promtool = program("promtool")
    subprocess.run([promtool, "check", "config", ROOT / "deploy/prometheus/prometheus.yml"], check=True)
    subprocess.run([promtool, "test", "rules", ROOT / "tests/deploy/alerts.yml"], check=True)
