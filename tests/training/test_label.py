"""`sorter label` and `sorter train` on a pool, and a taught model's trial."""

import json

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from sorter.config.product import Product  # noqa: E402
from sorter.grading.classifier import Classifier  # noqa: E402
from sorter.teaching.labelling.pool import Pool, is_reserved  # noqa: E402
from sorter.teaching.labelling.running import RunningProduct  # noqa: E402
from sorter.teaching.retaught import retaught  # noqa: E402
from sorter.teaching.sets.teaching_set import TeachingSet  # noqa: E402
from sorter.training.labelling import committee, last_training, learner  # noqa: E402
from sorter.training.labelling.candidate import describe_candidate  # noqa: E402
from tests.teaching.samples import GREEN, RED, save, seed_photo, sorter, write_colour_model  # noqa: E402


def test_the_loop_seeks_out_a_rare_defect_and_trains_on_all_but_the_checks(tmp_path, monkeypatch):
    torch.set_num_threads(1)
    monkeypatch.setattr(learner, "_STEPS_A_PAGE", 20)
    monkeypatch.setattr(last_training, "MEMBER_STEPS", 4)
    monkeypatch.setattr(committee, "_MEMBERS", 2)
    truth = {f"{number}.png": "sound" if number % 12 else "mouldy" for number in range(260)}
    for number, (name, label) in enumerate(truth.items()):
        save(seed_photo(number, GREEN if label == "sound" else RED), tmp_path / "mixed" / name)
    folder, answers = tmp_path / "set", tmp_path / "answers.csv"
    page = json.loads(sorter("label", folder, "--add", tmp_path / "mixed", "--count", 50, "--json").stdout)
    assert [asked["guess"] for asked in page["ask"]] == [None] * 50
    pages = []
    for _ in range(4):
        answers.write_text("file,class\n" + "".join(f"{each['file']},{truth[each['file']]}\n" for each in page["ask"]))
        pages.append(page := json.loads(sorter("label", folder, "--answers", answers, "--count", 50, "--json").stdout))
    assert pages[1]["classes"]["mouldy"] >= 14  # chance would give 8
    assert [each["enough"] for each in pages] == [False, False, False, True]
    assert [asked["guess"] for asked in page["ask"]] == [truth[asked["file"]] for asked in page["ask"]]
    checks = Pool(folder).contents().checks
    estimate = page["estimate"]["good_lost_percent"]
    assert (estimate["estimate"], estimate["pictures"]) == (0, list(checks.values()).count("sound"))

    (recipe := tmp_path / "short.yaml").write_text("{area_px: 768, batch: 16, max_steps: 30}")
    sorter("train", folder, "--out", tmp_path / "model.onnx", "--recipe", recipe)
    validation = Classifier(tmp_path / "model.onnx").card.scores["validation"]
    assert (validation["crops"], validation["accuracy"]) == (len(checks), 1)


@pytest.mark.parametrize(
    ("identity", "bad_checks", "classes", "accepted"),
    [
        ("now", 20, ("sound", "mouldy"), True),
        ("now", 19, ("sound", "mouldy"), False),
        ("now", 20, ("mouldy", "sound"), False),
        ("recalibrated", 20, ("sound", "mouldy"), False),
    ],
)
def test_a_model_is_accepted_only_by_enough_of_this_machines_own_checks(
    tmp_path, identity, bad_checks, classes, accepted
):
    teaching = TeachingSet.open(tmp_path / "set", 0.25)
    names = [f"poured-now-{number}" for number in range(600)]
    drawn = [name for name in names if is_reserved(tmp_path / f"{name}.png")]
    taught = [name for name in names if name not in drawn]
    truth = dict.fromkeys([*drawn[:50], taught[0]], "sound") | dict.fromkeys(
        [*drawn[-bad_checks:], taught[1]], "mouldy"
    )
    for name, label in truth.items():
        teaching.add(None, seed_photo(0, GREEN if label == "sound" else RED), name)
    pool = Pool(teaching.folder)
    pool.answer({f"{name}.png": label for name, label in truth.items()})
    model = write_colour_model(tmp_path / "model.onnx", classes)
    old = Product.model_validate({"grades": [{"name": "nut", "outlet": "accept"}]})
    facts = {"machine": "m", "pictures_identity": identity, "simulated": False, "needs_trial": True}
    running = RunningProduct(folder=pool.folder, product=old, typed=old, classes=[], good=["nut"], **facts)

    candidate = describe_candidate(pool, model, running, old, retaught(old, model, classes, ["sound"]))
    assert candidate["may_sort"] == accepted
    assert Classifier(model).card.accepted_on == ("now" if accepted else None)
    assert set(candidate["scarce"]) == {"sound", "mouldy"}  # checks teach nothing
    assert candidate["digest"] == Classifier(model).digest
    moved = np.sum([move["count"] for move in candidate["moves"] if move["after"] == "reject"])
    assert moved == (bad_checks if classes[0] == "sound" else 50)
