"""`sorter train`."""

from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.model_text import add_product, check_model_name, describe_model
from sorter.errors import SorterError

commands = typer.Typer()


@commands.command()
def train(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A teaching set, or a folder for each class.")],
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

    check_model_name(out)
    try:
        from sorter.training.labelling.last_training import load_pooled, train_pooled
        from sorter.training.train import find_recipe, load_for, train_model
    except ModuleNotFoundError as error:
        raise needs_train_extra(error.name) from None
    from sorter.teaching.labelling.pool import Pool
    from sorter.teaching.product_file import good_classes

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

        pooled = load_pooled(chosen, Pool(folder), mm_per_px, show, good or []) if Pool.is_in(folder) else None
        dataset = pooled.dataset if pooled else load_for(chosen, folder, mm_per_px, show)
        for warning in dataset.warnings:
            console.print(warning)
        accepted = pooled.good if pooled else good_classes(dataset.classes, good or [])
        out.parent.mkdir(parents=True, exist_ok=True)
        card = (
            train_pooled(pooled, chosen, out, seed, show)
            if pooled
            else train_model(dataset, chosen, out, seed, show, good=accepted)
        )

    describe_model(out, card)
    add_product(out, card, accepted)


def needs_train_extra(package: str | None) -> SorterError:
    return SorterError(f"Training needs {package}. In sorter's folder, run: pip install '.[train]'")
