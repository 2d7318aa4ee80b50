from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from sorter.errors import SorterError  # noqa: E402
from sorter.teaching.recipe import Augmentation, Recipe  # noqa: E402
from sorter.teaching.variation.augment import Augmenter, Lights  # noqa: E402
from sorter.teaching.variation.blends import blend  # noqa: E402
from sorter.training.batches import Batches, Examples  # noqa: E402
from sorter.training.loop import Trainer, pairwise_confusion, predict  # noqa: E402
from sorter.training.networks import build_network  # noqa: E402
from sorter.training.setups import restyled, source_weights  # noqa: E402
from sorter.vision.crop import CropSpec  # noqa: E402

CROP = CropSpec(width_px=16, height_px=16)
QUICK = {"network": "kernel-simple", "epochs": 4, "batch": 8}


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def squares(count=24):
    """Class 0 is blue and class 1 is red."""
    labels, crops = np.arange(count) % 2, np.zeros((count, 16, 16, 3), np.uint8)
    crops[:, 3:13, 3:13] = np.array([[220, 90, 60], [60, 90, 220]])[labels, None, None]
    return Examples(crops, labels, np.arange(count))


def train(checkpoint, progress=lambda *_: None, seed=0, taught=None, held_out=None, teacher=None, **settings):
    recipe = Recipe(**QUICK | settings, teacher=teacher and "teacher")
    torch.manual_seed(seed)
    trainer = Trainer(build_network(recipe, 2, CROP), recipe, taught or squares(), held_out or squares(), seed, teacher)
    trainer.checkpoint_every_s = 0
    return trainer.run(checkpoint, progress)


def same(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    settings = {"dropout": [0.3], "averaging": 0.9, "mixup": 0.5, "strangers": 0.2}

    def interrupt(doing, done, total):
        if done == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", interrupt, **settings)
    steps = []
    resumed = train(tmp_path / "broken", lambda doing, done, total: steps.append(done), **settings)
    assert steps == list(range(7, 13))
    assert same(resumed, train(tmp_path / "whole", **settings))
    assert not same(resumed, train(tmp_path / "whole", seed=1, **settings))


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"half a file")
    with pytest.raises(SorterError, match="Delete it"):
        train(tmp_path / "checkpoint")


def test_early_stopping_keeps_the_best_epoch(tmp_path):
    wrong, steps = replace(squares(), labels=1 - squares().labels), []
    settings = {"held_out": wrong, "decay": 1, "rate": 0.0002}
    stopped = train(tmp_path / "a", lambda doing, done, total: steps.append(done), epochs=50, patience=2, **settings)
    assert steps[-1] == 9
    assert same(stopped, train(tmp_path / "b", epochs=1, **settings))


def test_a_student_follows_its_teacher(tmp_path):
    contrary = train(tmp_path / "teacher")
    with torch.no_grad():
        for weights in contrary.head.parameters():
            weights.neg_()
    student = train(tmp_path / "student", teacher=contrary, epochs=10)
    assert (predict(student, squares().crops).argmax(1).numpy() != squares().labels).all()


def test_a_teacher_is_asked_once_about_a_batch_that_comes_again(tmp_path):
    teacher, asked = train(tmp_path / "teacher"), []
    teacher.register_forward_hook(lambda *_: asked.append(1))
    student = train(tmp_path / "student", teacher=teacher, epochs=10, repeat_steps=4)
    assert len(asked) == 4
    assert (predict(student, squares().crops).argmax(1).numpy() == squares().labels).all()


def test_a_batch_that_comes_again_is_mirrored():
    batches = Batches(squares(), Recipe(**QUICK, repeat_steps=2, teacher="teacher"), seed=0)
    assert torch.equal(batches[3].wanted, batches[1].wanted)
    assert torch.equal(batches[3].rough, batches[1].rough.flip(1, 2))
    assert not torch.equal(batches[3].rough, batches[1].rough)


@pytest.mark.parametrize("label", [0, 1])
def test_a_student_learns_unlabelled_crops_from_its_teacher(label, tmp_path):
    green = squares().crops[::2][..., [1, 0, 2]]
    known = squares()
    told = Examples(np.r_[known.crops, green], np.r_[known.labels, [label] * len(green)], np.arange(36))
    teacher = train(tmp_path / "teacher", taught=told, epochs=10)
    student = train(tmp_path / "student", taught=known.with_unlabelled(green), teacher=teacher, epochs=10)
    assert (predict(student, green).argmax(1) == label).all()


def test_a_blend_keeps_its_own_outline_and_takes_on_the_others_marks():
    crop, other = np.zeros((2, 32, 64, 3), np.uint8)
    crop[8:24, 8:56], other[12:20, 30:62] = 200, 200
    other[12:20, 30:62:4] = 40
    random = np.random.default_rng(0)
    blends, shares = zip(*(blend(crop, other, random) for _ in range(40)), strict=True)
    assert not np.array(blends)[:, :6].any() and not np.array(blends)[:, :, 58:].any()
    assert np.corrcoef(shares, np.array(blends)[:, 10:22, 10:54].std(axis=(1, 2, 3)))[0, 1] > 0.5


def test_frozen_parts_keep_their_weights_and_statistics(tmp_path):
    start = build_network(Recipe(), 2, CROP).body.stages
    trained = train(tmp_path / "checkpoint", network="mobile", frozen=["stages.0"], epochs=1).body.stages
    assert same(trained[0], start[0])
    assert not same(trained[1], start[1])


def test_divergence_is_an_error(tmp_path):
    with pytest.raises(SorterError, match="Lower the recipe's `rate`"):
        train(tmp_path / "checkpoint", optimiser="sgd", rate=1e12)


def test_pairwise_confusion_counts_only_pairs_of_different_classes():
    probabilities = torch.tensor([[1.0, 0.0], [0.5, 0.5]])
    assert pairwise_confusion(probabilities, torch.tensor([0, 1])) == 0.5
    assert pairwise_confusion(probabilities, torch.tensor([1, 1])) == 0


def test_augmentation_leaves_the_background_black():
    crops = np.pad(squares(60).crops, ((0, 0), (8, 8), (8, 8), (0, 0)))
    varied = Augmenter(Recipe(augment=Augmentation(retrace=0.5, noise=10)), np.random.default_rng(0))(crops)
    assert not varied[:, :6].any()
    assert varied[:, 16, 16].any(axis=1).all()
    assert len(np.unique(varied, axis=0)) == len(crops)


@pytest.mark.parametrize("dimmed", [1, 0.6])
def test_light_is_varied_only_as_much_as_it_differs_within_a_class(dimmed):
    examples, runs = squares(2000), np.arange(2000) // 1000
    crops = (examples.crops * np.where(runs, dimmed, 1)[:, None, None, None]).astype(np.uint8)
    changes = Lights(crops, examples.labels, runs).changes(np.arange(2000), np.random.default_rng(0))
    assert changes[runs == 1].mean() - changes[runs == 0].mean() == pytest.approx(-np.log(dimmed), abs=0.06)
    assert changes.any() == (dimmed != 1)


def two_setups(dimmed):
    """Nine in ten of each class are from the first."""
    examples, runs = squares(2000), np.arange(2000) // 1800
    return Examples(
        (examples.crops * np.where(runs, dimmed, 1)[:, None, None, None]).astype(np.uint8), examples.labels, runs
    )


def test_a_set_from_one_setup_is_trained_as_if_mixed_setups_were_off(tmp_path):
    settings = {"network": "residual", "relight": True, "max_steps": 6}
    for dimmed, alike in ((0.95, True), (0.4, False)):
        on, off = (
            train(tmp_path / f"{dimmed}{mixed}", taught=two_setups(dimmed), mixed_setups=mixed, **settings)
            for mixed in (True, False)
        )
        assert same(on, off) == alike
        assert torch.equal(predict(on, squares().crops), predict(on, squares().crops))


def test_a_small_source_counts_nearly_as_much_as_a_large_one_and_the_classes_as_before():
    examples = two_setups(1).labels, two_setups(1).sources
    weights = source_weights(*examples, disparity=1)
    assert np.bincount(examples[0], weights) == pytest.approx([1000, 1000])
    assert np.bincount(examples[1], weights) / 2000 == pytest.approx([0.5, 0.5], abs=0.05)


def test_restyling_swaps_the_levels_of_feature_maps_and_keeps_their_patterns():
    torch.manual_seed(0)
    patterns = torch.randn(64, 1, 8, 8)
    maps = patterns + 100 * (torch.arange(64) % 2).view(64, 1, 1, 1)
    changed = next(each for _ in range(20) if (each := restyled(maps, 1)) is not maps)
    assert 10 < ((changed - maps).mean((1, 2, 3)).abs() > 50).sum() < 32
    assert all(np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.999 for one, other in zip(changed, maps, strict=True))
