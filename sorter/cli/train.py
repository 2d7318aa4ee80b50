"""`sorter train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.errors import SorterError

if TYPE_CHECKING:
    from sorter.grading.card import Card

commands = typer.Typer()


@commands.command()
def train(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Holds a folder of pictures for each class.")],
    out: Annotated[Path, typer.Option(metavar="MODEL.onnx", help="A product file is written beside it.")],
    recipe: Annotated[str, typer.Option(metavar="NAME|FILE", help="A recipe, or a timm model's name.")] = "default",
    mm_per_px: Annotated[float | None, typer.Option(help="The pictures' scale, so that size counts.")] = None,
    good: Annotated[list[str] | None, typer.Option(metavar="CLASS", help="A class to accept; may be repeated.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="In place of the recipe's schedule.")] = None,
    max_steps: Annotated[int | None, typer.Option(min=1, help="Shorten the schedule to this many batches.")] = None,
    weights: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Starting weights.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
) -> None:
    """Train a model on class folders. If it is stopped, the same command goes on where it was."""
    from rich.console import Console
    from rich.progress import Progress

    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise SorterError(f"--out is {out}. Give the name of a file that ends in .onnx.")
    try:
        from sorter.training.train import find_recipe, load_for, train_model
    except ModuleNotFoundError as error:
        raise SorterError(f"Training needs {error.name}. In sorter's folder, run: pip install '.[train]'") from None
    from sorter.teaching.product_file import good_classes, write_product

    changes: dict[str, object] = {"epochs": epochs, "min_steps": 0, "max_steps": None} if epochs else {}
    changes |= {key: value for key, value in (("max_steps", max_steps), ("weights", weights and str(weights))) if value}
    chosen = find_recipe(recipe).model_copy(update=changes)
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    with Progress(console=console, transient=True, refresh_per_second=2) as bar:
        task = bar.add_task("")

        def show(doing: str, done: int, total: int) -> None:
            tenths = int(bar.tasks[0].percentage // 10)
            bar.update(task, description=doing.replace("[", r"\["), completed=done, total=total)
            if not console.is_terminal and bar.tasks[0].percentage // 10 != tenths:
                console.print(f"{doing}: {done} of {total}")

        dataset = load_for(chosen, folder, mm_per_px, show)
        for warning in dataset.warnings:
            console.print(warning)
        accepted = good_classes(dataset.classes, good or [])
        out.parent.mkdir(parents=True, exist_ok=True)
        card = train_model(dataset, chosen, out, seed, show)

    _describe_model(out, card)
    product = out.with_suffix(".yaml")
    print(f"Wrote {product}." if write_product(product, out, card.classes, accepted) else f"Kept {product} as it was.")
    _describe_product(product, card)


def _describe_model(out: Path, card: "Card") -> None:
    validation, crop = card.scores["validation"], card.crop
    speed = f"{card.precision}, {card.scores['time_an_item_ms']:.2f} ms an item on one core"
    print(f"Wrote {out}: crops of {crop.width_px}x{crop.height_px}, {speed}.")
    if len(card.classes) == 1:
        print(f"It knows only {card.classes[0]}, and finds everything else by novelty.")
        return
    print(f"Accuracy on {validation['crops']:,} held-out pictures: {validation['accuracy']:.1%}")
    for name, recall in validation["recall"].items():
        print(f"  {recall:6.1%}  {name}")


def _describe_product(path: Path, card: "Card") -> None:
    from sorter.config.product import load_product
    from sorter.grading.rules import Rules

    try:
        product = load_product(path)
        lost, removed = Rules(product, card).forecast()
    except SorterError as error:
        print(f"It does not fit the new model. {error}")
        return
    if lost is None:
        print("It accepts nothing yet. Set `outlet: accept` for the good grades, and a bank's name for the others.")
    elif removed is None:
        print(f"On the held-out pictures it loses {lost:.1%} of good product.")
    else:
        print(f"On the held-out pictures it removes {removed:.1%} of defects and loses {lost:.1%} of good product.")
    if lost is not None and lost > 2 * product.allowed_loss:
        print(f"That is more than the {product.allowed_loss:.1%} allowed. Teach it more items, and check their labels.")
    if lost is not None and removed is not None and removed < 0.8:
        print("Many defects would pass. Teach it more items, check their labels, or raise `allowed_loss`.")
