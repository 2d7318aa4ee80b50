"""A new model and its product file in words, for a terminal."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sorter.errors import SorterError

if TYPE_CHECKING:
    from sorter.grading.card import Card


def check_model_name(out: Path) -> None:
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise SorterError(f"--out is {out}. Give the name of a file that ends in .onnx.")


def ask_for_good(name: str, classes: Sequence[str]) -> list[str]:
    """The classes of good product, as the user at the terminal names them. A script is not asked."""
    if not sys.stdin.isatty():
        return []
    question = f"Which class of {name} is good product ({', '.join(classes)})? Press Enter if none is"
    answer = typer.prompt(question, "", show_default=False, err=True)
    return [each.strip() for each in answer.split(",") if each.strip()]


def add_product(model: Path, card: "Card", accepted: Sequence[str]) -> None:
    """Write a product file beside the model, unless there is one, and say what it would do."""
    from sorter.teaching.product_file import write_product

    product = model.with_suffix(".yaml")
    written = write_product(product, model, card.classes, accepted)
    print(f"Wrote {product}." if written else f"Kept {product} as it was.")
    _describe_product(product, card)


def describe_model(out: Path, card: "Card") -> None:
    validation, crop = card.scores.get("validation"), card.crop
    speed = f"{card.precision}, {card.scores['time_an_item_ms']:.2f} ms an item on one core"
    print(f"Wrote {out}: crops of {crop.width_px}x{crop.height_px}, {speed}.")
    if stage := card.first_stage:
        print(f"Its first stage passes plainly good items in {stage.time_share:.0%} of that time.")
    if limit := card.blur_limit:
        px, unit = (crop.mm_per_px, "mm") if crop.mm_per_px else (100 / crop.width_px, "% of an item's length")
        print(
            f"It stands defocus of {limit.defocus_px * px:.2g} and motion blur of {limit.motion_px * px:.2g} ({unit})."
        )
    if len(card.classes) == 1:
        print(f"It knows only {card.classes[0]}, and finds everything else by novelty.")
        return
    if validation is None:
        return
    interval = " (95% interval {:.1%} to {:.1%})".format(*validation["interval"]) if "interval" in validation else ""
    print(f"Accuracy on {validation['crops']:,} held-out pictures: {validation['accuracy']:.1%}{interval}")
    for name, recall in validation["recall"].items():
        print(f"  {recall:6.1%}  {name}")


def _describe_product(path: Path, card: "Card") -> None:
    from sorter.config.product import load_product
    from sorter.grading.rules import Rules

    try:
        product = load_product(path)
        rules = Rules(product, card)
    except SorterError as error:
        print(f"It does not fit the new model. {error}")
        return
    lost, removed = rules.forecast()
    if rules.good_classes.any() and lost is None:
        if card.held_out:
            print("None of the pictures is of a good class, so its loss of good product is not known. Add some.")
    elif lost is None:
        print("It accepts nothing yet. Set `outlet: accept` for the good grades, and a bank's name for the others.")
    elif removed is None:
        print(f"On the held-out pictures it loses {lost:.1%} of good product.")
    else:
        print(f"On the held-out pictures it removes {removed:.1%} of defects and loses {lost:.1%} of good product.")
    if lost is not None:
        print("On the line its loss is not known, and may be several times that. Sort a lot, then run `sorter check`.")
    if lost is not None and lost > 2 * product.allowed_loss:
        print(f"That is more than the {product.allowed_loss:.1%} allowed. Teach it more items, and check their labels.")
    if lost is not None and removed is not None and removed < 0.8:
        print("Many defects would pass. Teach it more items, check their labels, or raise `allowed_loss`.")
