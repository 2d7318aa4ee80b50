"""Where the shipped models and example files are."""

from pathlib import Path

from sorter.errors import SorterError

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout keeps them beside it.
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data" / "models").is_dir() else _PACKAGE.parent

MODELS = _ROOT / "models"
RECIPES = MODELS / "recipes"
LINES = _ROOT / "calibration" / "lines"
PRODUCTS = _ROOT / "calibration" / "products"


def find_file(name_or_path: str | Path, shipped_in: Path, suffix: str, relative_to: Path = Path()) -> Path:
    """The user's own file of that name or else the shipped one."""
    own = relative_to / Path(name_or_path).expanduser()
    shipped = {path.stem: path for path in sorted(shipped_in.glob(f"*{suffix}"))}
    if own.is_file():
        return own
    if path := shipped.get(str(name_or_path).lower()):
        return path
    raise SorterError(f"There is no file {own}. Give the path of a {suffix} file, or one of: {', '.join(shipped)}.")
