"""The product files that an operator may choose from, and why the others cannot be used."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from sorter import shipped
from sorter.config.line import Line
from sorter.config.product import ACCEPT_NAME, load_product
from sorter.errors import SorterError

_GRADES_KEY = re.compile(rb"^[^#\n]*\bgrades['\"]?\s*:", re.IGNORECASE | re.MULTILINE)


class ProductFiles(NamedTuple):
    usable: dict[str, Path]  # by the product's name
    problems: dict[str, str]  # likewise, or by the file's if it cannot be read


def find_products(folders: Iterable[Path], line: Line) -> ProductFiles:
    """A shipped product that needs other banks is nobody's mistake, so it is passed over."""
    outlets = {ACCEPT_NAME, *(bank.name.casefold() for bank in line.ejectors)}
    usable, problems = {}, {}
    for path in (path for folder in dict.fromkeys(folders) for path in sorted(folder.glob("*.y*ml"))):
        try:
            modified_ns = path.stat().st_mtime_ns
            if not _may_be_product(path, modified_ns):
                continue
            name, used, model = _essentials(path, modified_ns)
            if model and not Path(model).is_file():
                load_product(path)  # it has gone since, and this says so
        except SorterError as error:
            problems[path.stem] = str(error)
            continue
        except OSError:
            continue
        if used <= outlets:
            usable[name] = path
        elif path.parent != shipped.PRODUCTS:
            problems[name] = f"This line has no bank called {', '.join(sorted(used - outlets))}."
    return ProductFiles(usable, problems)


@lru_cache(maxsize=1000)
def _may_be_product(path: Path, _modified_ns: int) -> bool:
    """Line files lie in the same folders. Without its zero bytes, a key in UTF-16 reads as any other."""
    return _GRADES_KEY.search(path.read_bytes().replace(b"\0", b"")) is not None


@lru_cache(maxsize=1000)
def _essentials(path: Path, _modified_ns: int) -> tuple[str, set[str], str | None]:
    """Its name, outlets and model. Remembered, since parsing YAML holds the frame thread up."""
    product = load_product(path)
    outlets = {name.casefold() for name in (product.fallback, *(rule.outlet for rule in product.grades))}
    return product.name, outlets, product.model
