from dataclasses import replace
from types import SimpleNamespace

import pytest

from sorter.config.line import Grading
from sorter.config.product import load_product
from sorter.grading.grader import Grader
from sorter.simulation import bench
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from tests.drawn import make_line

SCENE = Scene(size_px=(560, 600), items_per_s=450)
PATIENT = {"grading": {"budget_ms": 400, "threads": 1}, "board": {"heartbeat_ms": 3000}}


@pytest.fixture(scope="module")
def sprites():
    return render_sprites("kernels", 6)


def line(distance_mm=300, acceleration_m_s2=0, **sections):
    transport = {"speed_m_s": 3, "acceleration_m_s2": acceleration_m_s2}
    return make_line({"mm_per_px": 0.28}, transport, {"distance_mm": distance_mm}, **sections)


@pytest.mark.parametrize(
    ("hard", "acceleration_m_s2"),
    [
        ({}, 0),
        ({}, 6),
        ({"bouncing": 0.3, "spin_deg_s": 1000}, 0),
        ({"dropped": 0.1}, 0),
        ({"burst_factor": 3, "items_per_s": 180}, 0),
        ({"touching": 0.2, "items_per_s": 350}, 0),
    ],
    ids=["steady", "unstated acceleration", "bouncing", "dropped frames", "bursts", "touching"],
)
def test_hard_feeds_are_counted_and_hit(sprites, hard, acceleration_m_s2):
    feed = Feed(line(acceleration_m_s2=acceleration_m_s2), sprites, replace(SCENE, **hard), 1, empty_s=0).prerender()
    told = Feed(line(), sprites, SCENE, 0.3, empty_s=0)
    figures = bench.run_unpaced(feed, bench.pipeline_for(told, Grader.load(load_product("peanut-kernels"))))
    assert figures["meant_to_eject"] > 50
    assert figures["count_error"] <= 0.01
    assert figures["hit_rate"] >= 0.99


def test_the_benchmark_scores_the_valves_of_a_board(sprites):
    patient = line(1800, **PATIENT)
    feed = Feed(patient, sprites, replace(SCENE, items_per_s=60, speed_scatter=0), 0.5).prerender()
    figures = bench.measure(feed, Grader.load(load_product("peanut-kernels")))
    assert figures["items"] == figures["true_items"] == 30
    assert figures["hits"] == figures["outcomes"]["ejected"] > 5
    assert bench.missed_targets(figures | {"hit_rate": 0.9}).count("hit_rate is under 0.995") == 1
    grams = 1000 * figures["carries_kg_per_h"] / 3600 / figures["carries_items_per_s"]
    assert 0.3 < grams < 1.5  # a kernel's weight


def test_the_usual_feed_has_one_defect_in_twenty(sprites):
    product = load_product("peanut-kernels")
    truth = Feed(line(), sprites, replace(SCENE, mix=bench.mix_with(bench.USUAL_DEFECTS, sprites, product)), 2).truth()
    assert (truth.items["label"] != truth.labels.index("sound")).mean() == pytest.approx(0.05, abs=0.005)
    assert bench.mix_with(0.05, [sprite for sprite in sprites if sprite.label == "sound"], product) is None


def test_a_model_that_cannot_keep_up_is_named(sprites):
    grader = Grader.load(load_product("peanut-kernels"), Grading(threads=1))
    flood, trickle = (SimpleNamespace(line=line(), scene=Scene(items_per_s=rate)) for rate in (1e7, 0.01))
    assert "model is too slow for 10,000,000 items" in bench.slow_model(grader, flood)
    assert bench.slow_model(grader, trickle) is None
