"""Rules of the layout that import-linter cannot hold."""

import ast
from collections import Counter
from pathlib import Path

import sorter

PACKAGE = Path(sorter.__file__).parent
TREES = {str(path.relative_to(PACKAGE)): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}


def asks_for_the_kind(node):
    match node:
        case (
            ast.Attribute(attr="lines_per_s") | ast.Call(func=ast.Name("isinstance"), args=[_, ast.Name("ScanSensor")])
        ):
            return True
        case ast.Compare(comparators=[ast.Constant("area" | "line")]):
            return True
    return False


def test_at_most_ten_files_choose_between_area_and_line_scan():
    choosing = [name for name, tree in TREES.items() if any(map(asks_for_the_kind, ast.walk(tree)))]
    assert "view.py" in choosing and len(choosing) <= 10, choosing


def test_no_two_classes_share_a_name():
    names = Counter(node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
