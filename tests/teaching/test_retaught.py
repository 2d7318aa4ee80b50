"""What a product keeps when it is given a newly taught model."""

from pathlib import Path

import pytest

from sorter.config.product import Product
from sorter.errors import SorterError
from sorter.teaching.retaught import retaught

SIZED = {
    "model": "old.onnx",
    "fallback": "rework",
    "defect_threshold": 0.9,
    "grades": [
        {"name": "large", "outlet": "accept", "classes": "sound", "length_mm": {"min": 12}},
        {"name": "small", "outlet": "second", "classes": "sound"},
        {"name": "mouldy", "outlet": "waste", "sensitivity": 3},
        {"name": "split", "outlet": "halves"},
    ],
}


def grades_of(settings, classes, good):
    product = retaught(Product.model_validate(settings), Path("new.onnx"), classes, good)
    assert (product.model, product.defect_threshold) == ("new.onnx", None)
    return [(grade.name, grade.outlet, grade.classes, bool(grade.bands)) for grade in product.grades]


def test_classes_keep_their_grades_and_new_ones_go_with_their_side():
    assert grades_of(SIZED, ["bad", "good", "mouldy"], ["good"]) == [
        ("large", "accept", ("good",), True),
        ("small", "second", ("good",), False),
        ("mouldy", "waste", ("mouldy",), False),
        ("bad", "waste", ("bad",), False),
    ]


def test_rules_with_no_model_go_on_to_divide_what_the_model_accepts():
    rules = [{"name": "large", "outlet": "accept", "length_mm": {"min": 12}}, {"name": "small", "outlet": "second"}]
    assert grades_of({"grades": rules}, ["bad", "good"], ["good"]) == [
        ("bad", "reject", ("bad",), False),
        ("large", "accept", ("good",), True),
        ("small", "second", ("good",), False),
    ]


def test_a_tolerance_is_never_dropped_with_its_class():
    with pytest.raises(SorterError, match=r"`split`.*Teach the missing class"):
        grades_of(SIZED | {"tolerances": {"max_percent": {"split": 2}}}, ["bad", "sound"], ["sound"])
