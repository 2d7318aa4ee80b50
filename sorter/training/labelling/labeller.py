"""The loop of `sorter label`: add, ask, answer, and at last train.

    add_to_pool(folder, [recording], line="line.yaml")
    labeller = Labeller(folder)
    page = labeller.next_page()
    labeller.pool.answer({asked.file: "good" for asked in page.ask})
    page = labeller.next_page()
    labeller.train(Path("model.onnx"))

All that it knows lies in the set's folder, so any process can go on at any time.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from sorter.config.product import Product
from sorter.grading.card import Card
from sorter.items import Flags, Floats, Ints
from sorter.teaching.labelling import choosing
from sorter.teaching.labelling.in_play import InPlay
from sorter.teaching.labelling.page import Asked, LabelPage, Outlook, Why
from sorter.teaching.labelling.pool import Pool, PoolContents, class_counts, is_reserved
from sorter.teaching.product_file import write_product, write_settings
from sorter.teaching.recipe import load_recipe
from sorter.teaching.retaught import retaught
from sorter.teaching.sets.names import sources
from sorter.training.batches import Examples
from sorter.training.labelling.learner import PageLearner, look_at
from sorter.training.loop import Progress

PAGE_PICTURES = 25
RECIPE_NAME = "recipe.yaml"  # in a set, it takes the place of the default
_CHECK_SHARE = 0.2  # of the answers
_ODD_SHARE = 0.05  # of a page, once it has learnt something
_UNSURE_DOUBT = 0.25
_PLAINLY_BAD = 0.8
_FEW_UNSURE = 0.01  # of the pool
_SETTLED_PAGES = 3
_LEAST_TAUGHT = 150


def _silent(doing: str, done: int, total: int) -> None:
    pass


class Labeller:
    def __init__(self, folder: Path) -> None:
        self.pool = Pool(folder)

    def next_page(
        self, count: int = PAGE_PICTURES, progress: Progress = _silent, checks_named: str | None = None
    ) -> LabelPage:
        """Learn from any answers that are new or changed, which takes seconds, and choose what to ask.

        With `checks_named`, it asks only for checks, among the pictures whose names begin so.
        """
        self.pool.work_folder.mkdir(exist_ok=True)
        with FileLock(self.pool.work_folder / "learner.lock"):
            contents = self.pool.contents()
            askable = contents.waiting
            if checks_named is not None:
                askable = [path for path in askable if is_reserved(path) and path.name.startswith(checks_named)]
            play = InPlay.of(self.pool, replace(contents, waiting=askable), count)
            learner = PageLearner(self.pool.work_folder / "learner.pt", play.crop)
            if has_news := not learner.knows(contents.taught):
                classes = sorted({contents.taught[play.paths[row]] for row in play.taught})
                learner.learn(contents.taught, classes, _examples(contents, play, classes), progress)
            scores, features = look_at(learner.network, play.crops)
            is_good = np.isin(learner.classes, contents.good)
            doubts = _doubts(scores, is_good)
            if has_news:
                if len(learner.classes) > 1 and len(play.candidates):
                    learner.unsure_shares.append(float(np.mean(doubts[play.candidates] > _UNSURE_DOUBT)))
                learner.save()
        guesses = _guesses(scores, learner.classes, is_good)
        features = choosing.standardised(features)
        worths = _worths(scores, is_good) if len(learner.classes) > 1 else None
        chosen = _choose(contents, play, features, worths, count)
        return LabelPage(
            ask=_laid_out(chosen, play, features, guesses),
            waiting=len(contents.waiting),
            classes=class_counts(contents.answered),
            good=contents.good,
            estimate=_outlook(contents, play, guesses) if _has_both_sides(is_good) else Outlook(),
            enough=not contents.waiting or _has_settled(learner.unsure_shares, len(contents.taught)),
        )

    def train(self, out: Path, progress: Progress = _silent, seed: int = 0, like: Product | None = None) -> Card:
        """The line's model, in minutes. Beside it goes a product file: `like` with this model, or else a first one."""
        from sorter.training.labelling.last_training import load_pooled, train_pooled  # slow to import

        own_recipe = self.pool.folder / RECIPE_NAME
        recipe = load_recipe(own_recipe if own_recipe.is_file() else "default")
        pooled = load_pooled(recipe, self.pool, None, progress)
        out.parent.mkdir(parents=True, exist_ok=True)
        card = train_pooled(pooled, recipe, out, seed, progress)
        if like:
            product = retaught(like, Path(out.name), card.classes, pooled.good)
            write_settings(
                out.with_suffix(".yaml"), product.model_dump(mode="json", exclude_unset=True, exclude_none=True)
            )
        else:
            write_product(out.with_suffix(".yaml"), out, card.classes, pooled.good)
        return card


def _examples(contents: PoolContents, play: InPlay, classes: list[str]) -> Examples:
    paths = [play.paths[row] for row in play.taught]
    labels = np.array([classes.index(contents.taught[path]) for path in paths], np.intp)
    return Examples(play.crops[play.taught], labels, sources(paths, labels))


def _has_both_sides(is_good: Flags) -> bool:
    return bool(is_good.any() and not is_good.all())


def _doubts(scores: Floats, is_good: Flags) -> Floats:
    """The chance of being wrong about good or bad; or about the class, where those are not both known."""
    if not _has_both_sides(is_good):
        return np.asarray(1 - scores.max(axis=1))
    return np.asarray(np.minimum(scores @ is_good, scores @ ~is_good))


def _worths(scores: Floats, is_good: Flags) -> Floats:
    """Of an answer. Defects are few and each is different, so those that it only suspects teach the most."""
    if not _has_both_sides(is_good):
        return _doubts(scores, is_good)
    bad = scores @ ~is_good
    return np.where(bad > _PLAINLY_BAD, 1 - bad, bad)


def _guesses(scores: Floats, classes: list[str], is_good: Flags) -> list[str | None]:
    """The likeliest class of the likelier side."""
    if not classes:
        return [None] * len(scores)
    if _has_both_sides(is_good):
        scores = scores * (is_good == (scores @ is_good >= 0.5)[:, None])
    return [classes[label] for label in scores.argmax(axis=1)]


def _choose(
    contents: PoolContents, play: InPlay, features: Floats, worths: Floats | None, count: int
) -> dict[int, Why]:
    random = np.random.default_rng(len(contents.answered))
    owed = round(_CHECK_SHARE * (len(contents.answered) + count)) - len(contents.checks)
    check_count = max(min(owed, count // 3 or 1), count - len(play.candidates), 0)
    checks, free = play.next_checks[:check_count], play.candidates
    count -= len(checks)
    parts: dict[Why, Ints] = {Why.CHECK: checks}
    if worths is None:
        common, odd = choosing.common_and_odd(features[free], count, random)
        parts |= {Why.COMMON: free[common], Why.ODD: free[odd]}
    else:
        odd = free[choosing.least_known(features[free], features[play.taught], round(_ODD_SHARE * count))]
        free = np.setdiff1d(free, odd)
        unsure = free[choosing.close_calls(features[free], worths[free], count - len(odd), random)]
        parts |= {Why.ODD: odd, Why.UNSURE: unsure}
    return {int(row): why for why, rows in parts.items() for row in rows}


def _laid_out(chosen: dict[int, Why], play: InPlay, features: Floats, guesses: list[str | None]) -> list[Asked]:
    """A group has one guess, so that one tap can confirm it."""
    groups: list[Ints] = []
    for guess in sorted({guesses[row] for row in chosen}, key=str):
        rows = np.array([row for row in chosen if guesses[row] == guess])
        groups += [rows[members] for members in choosing.look_alikes(features[rows])]
    return [
        Asked(play.paths[row].name, play.paths[row], guesses[row], number, chosen[row])
        for number, rows in enumerate(groups)
        for row in rows
    ]


def _outlook(contents: PoolContents, play: InPlay, guesses: list[str | None]) -> Outlook:
    removed = np.array([guesses[row] not in contents.good for row in play.checks], bool)
    return Outlook.of(
        removed, np.array([contents.checks[play.paths[row]] in contents.good for row in play.checks], bool)
    )


def _has_settled(unsure_shares: list[float], taught: int) -> bool:
    last = unsure_shares[-_SETTLED_PAGES:]
    return taught >= _LEAST_TAUGHT and len(last) == _SETTLED_PAGES and max(last) <= _FEW_UNSURE
