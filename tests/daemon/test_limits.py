"""The operator's limits on colour, through the daemon's real parts."""

import pytest

from sorter.daemon.limits import limit_values
from sorter.daemon.products import with_limit
from sorter.daemon.review import Review
from sorter.errors import SorterError
from sorter.runtime.machine import load_machine
from tests.daemon.in_process import Bench
from tests.daemon.rig import BY_SIZE
from tests.daemon.test_states import pictures  # noqa: F401

BY_LIGHTNESS = {
    "name": "by-lightness",
    "grades": [
        {"name": "dark", "outlet": "reject", "lightness": {"min": 20, "max": 50}},
        {"name": "pale", "outlet": "accept", "lightness": {"min": 50}},
    ],
}


@pytest.fixture
def open_bench(tmp_path, pictures):  # noqa: F811
    return lambda product=BY_SIZE: Bench(tmp_path, *pictures, product)


def sort_for(bench, review, seconds):
    """Gives the grades of what was graded meanwhile."""
    bench.final.clear()
    bench.run_for(seconds)
    grader = bench.products.current.grader
    final = [each for each in bench.final if each.settings_id == grader.settings_id]
    review.add(final, grader)
    return [each.grades[grade] for each in final for grade in each.items["grade"][each.graded]]


def limits(bench):
    return limit_values(bench.products.current.typed, bench.products.current.grader.product)


def test_a_limit_that_was_off_is_previewed_applied_kept_and_turned_off(open_bench, tmp_path):
    review = Review(load_machine("virtual"), tmp_path, simulated=True)
    with open_bench() as bench:
        with pytest.raises(SorterError, match="Run some first"):
            bench.products.set_limit("off-colour", 5, review.usual_rgb, "test")
        bench.start()
        sort_for(bench, review, 3)
        now = bench.products.current
        lenient = review.preview(now.grader, with_limit(now, "off-colour", 60, review.usual_rgb).grader)
        assert lenient["items"] > 60 and lenient["changed"] == 0
        middle = 1.02 * lenient["medians"]["colour_distance"]
        preview = review.preview(now.grader, with_limit(now, "off-colour", middle, review.usual_rgb).grader)
        assert 0.2 < preview["after"]["off-colour"] / preview["items"] < 0.6

        bench.products.set_limit("off-colour", middle, review.usual_rgb, "test")
        grades = sort_for(bench, review, 3)
        assert grades.count("off-colour") / len(grades) == pytest.approx(preview["changed"] / preview["items"], abs=0.1)
        tuned = bench.products.current.grader.product
    with open_bench() as bench:
        assert bench.products.current.grader.product == tuned
        bench.products.set_limit("off-colour", None, review.usual_rgb, "test")
        assert bench.products.current.grader.product == bench.products.current.typed
        bench.products.undo("test", bench.states.admitting)
        assert bench.products.current.grader.product == tuned


def test_a_files_limit_moves_for_both_grades_until_the_file_is_edited(open_bench):
    with open_bench(BY_LIGHTNESS) as bench:
        bench.products.set_limit("DARK.lightness.max", 30, None, "test")
        dark, pale = bench.products.current.grader.product.grades
        assert dark.lightness.max == pale.lightness.min == 30
        for name, value, message in [
            ("dark.lightness.max", 10, "less than"),
            ("dark.lightness.max", None, "cannot be turned off"),
            ("dark.lightness.max", 101, "from 0 to 100"),
            ("darkness", 10, "Choose from"),
        ]:
            with pytest.raises(SorterError, match=message):
                bench.products.set_limit(name, value, None, "test")
    with open_bench(BY_LIGHTNESS) as bench:
        assert limits(bench)["dark.lightness.max"] == 30
    dark, pale = BY_LIGHTNESS["grades"]
    with open_bench(BY_LIGHTNESS | {"grades": [dark | {"lightness": {"min": 40, "max": 50}}, pale]}) as bench:
        assert limits(bench)["dark.lightness.max"] == 50
