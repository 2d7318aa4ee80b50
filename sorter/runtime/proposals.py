"""A lot's proposal, for the product as it is now, and putting it to use."""

from contextlib import suppress
from pathlib import Path

import yaml

from sorter import shipped
from sorter.config.line import Grading
from sorter.config.product import Product
from sorter.config.stored import write_atomically
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.records.database import reading
from sorter.records.lots import find_lot
from sorter.records.tuning.checked_feed import CheckedFeed
from sorter.records.tuning.proposal import Option, Proposal, propose
from sorter.runtime.control import SOCKET_NAME, Control, NoAnswer, NoDaemon

_HEADING = "# Written by `sorter tune`, which replaces this file unless this line is removed.\n"
_DAEMON_WAIT_S = 5


def lot_proposal(folder: Path, lot_name: str | None, given: Product | None = None) -> tuple[str, Proposal]:
    """With the lot's name. It is for `given`, or for the daemon's product if that sorted the lot, or as recorded."""
    running = None if given else _running_product(folder)
    with reading(folder) as database:
        lot = find_lot(database, lot_name)
        setups = database.execute("SELECT * FROM setups WHERE lot = ? ORDER BY id DESC", (lot["id"],)).fetchall()
        if not setups:
            raise SorterError(f"Lot {lot['name']!r} has no items. Sort some, and run `sorter check`.")
        names = [setup["product"] for setup in setups]
        product = given or (running if running and running.name in names else None)
        product = product or Product.model_validate_json(setups[0]["product_settings"])
        if not product.model:
            raise SorterError(
                f"{product.name} grades by size alone, so it has no thresholds. Its bands are in its file."
            )
        grader = Grader.load(product, Grading(threads=1, provider="cpu"))
        feed = CheckedFeed.read(database, lot, product.name if product.name in names else names[0], grader)
    return lot["name"], propose(feed, grader)


def apply(folder: Path, proposal: Proposal, option: Option, by: str) -> None:
    """The daemon refuses it if its model or sensitivities are not those that it was worked out for."""
    thresholds = option.thresholds.model_dump()
    try:
        Control(folder / SOCKET_NAME).ask("thresholds", values=thresholds, made_for=proposal.grader.scoring_id, by=by)
    except NoAnswer:
        raise
    except NoDaemon:
        raise SorterError(
            f"No daemon is running on {folder}, so nothing was changed. Start it, or write a product file with "
            "`sorter tune --out FILE`."
        ) from None


def write_tuned_product(path: Path, proposal: Proposal, option: Option) -> None:
    """It replaces only a file that it wrote itself."""
    if path.exists() and not path.read_bytes().startswith(_HEADING.encode()):
        raise SorterError(f"{path} is there already, and `sorter tune` did not write it. Choose another name.")
    product = proposal.grader.product.with_thresholds(option.thresholds)
    keys = product.as_json(exclude_defaults=True)
    if (model := Path(product.model or "")).parent == shipped.MODELS.resolve():
        keys["model"] = model.stem
    text = yaml.safe_dump(keys, allow_unicode=True, sort_keys=False, default_flow_style=None, width=120)
    write_atomically(path, (_HEADING + text).encode())


def _running_product(folder: Path) -> Product | None:
    with suppress(SorterError):
        return Product.model_validate(Control(folder / SOCKET_NAME, _DAEMON_WAIT_S).ask("product_settings"))
    return None
