"""A first product file for a new model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from sorter.config.product import ACCEPT_NAME, FOREIGN, MAX_GRADES, UNGRADED
from sorter.errors import SorterError

GOOD_NAMES = {"sound", "good", "ok", "healthy", "normal", "intact", "accept", "first", "正常", "合格", "完好", "健康"}
_REJECT = "reject"
_ADVICE = "# Each grade's outlet is `accept`, for what falls through, or the name of a bank in the line file.\n"


def good_classes(classes: Sequence[str], named: Sequence[str]) -> list[str]:
    """Those that the user named, or else those whose names leave no doubt."""
    by_folded = {name.casefold(): name for name in classes}
    if unknown := [name for name in named if name.casefold() not in by_folded]:
        raise SorterError(f"--good names {unknown[0]}, which is not a class. The classes are: {', '.join(classes)}.")
    wanted = {name.casefold() for name in named} or GOOD_NAMES
    return [name for folded, name in by_folded.items() if folded in wanted]


def grade_name(class_name: str) -> str:
    """Its own, unless that is a grade that sorter gives by itself."""
    return f"taught-{class_name}" if class_name.casefold() in (FOREIGN, UNGRADED) else class_name


def write_product(path: Path, model: Path, classes: Sequence[str], good: Sequence[str]) -> bool:
    """False if there is a file already, which is left as it is.

    With no good class, each gets a bank of its own name, so that no line runs until somebody has chosen.
    """
    grades: list[dict[str, object]] = []
    others = [name for name in classes if name not in good] if len(classes) > MAX_GRADES else []
    for name in good if others else classes:
        grade: dict[str, object] = {
            "name": grade_name(name),
            "outlet": ACCEPT_NAME if name in good else _REJECT if good else name,
        }
        grades.append(grade if grade["name"] == name else grade | {"classes": name})
    if others:
        grades.append({"name": "other-classes", "outlet": _REJECT if good else "other-classes", "classes": others})
    product = {"model": model.name, "allowed_loss": 0.03, "fallback": _REJECT, "grades": grades}
    return write_settings(path, product)


def write_settings(path: Path, product: Mapping[str, Any]) -> bool:
    """False if there is a file already."""
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(_ADVICE + yaml.safe_dump(product, allow_unicode=True, sort_keys=False, default_flow_style=None))
    except FileExistsError:
        return False
    return True
