"""`sorter train`, from folders of rendered items to grades."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

torch = pytest.importorskip("torch", reason="needs the train extra")

from safetensors.torch import save_file  # noqa: E402

from sorter import shipped  # noqa: E402
from sorter.cli.app import app  # noqa: E402
from sorter.config.line import Grading  # noqa: E402
from sorter.config.product import load_product  # noqa: E402
from sorter.errors import SorterError  # noqa: E402
from sorter.grading.classifier import Classifier  # noqa: E402
from sorter.grading.grader import Grader  # noqa: E402
from sorter.simulation.produce import render_sprites, write_class_folders  # noqa: E402
from sorter.teaching.onnx_files.graphs import run_graph  # noqa: E402
from sorter.teaching.onnx_files.scoring import fit_sharpness  # noqa: E402
from sorter.teaching.product_file import write_product  # noqa: E402
from sorter.teaching.recipe import Recipe, load_recipe  # noqa: E402
from sorter.teaching.sets.dataset import load_dataset  # noqa: E402
from sorter.training.export import export_network  # noqa: E402
from sorter.training.int8 import int8_pays, quantise  # noqa: E402
from sorter.training.networks import build_network  # noqa: E402
from sorter.training.train import find_recipe  # noqa: E402
from sorter.vision.crop import CropSpec  # noqa: E402

SMALLEST_SIDE_PX = {"alexnet": 67, "inception_v3.tv_in1k": 75}
PA_CROP = CropSpec(width_px=227, height_px=227)


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def run(*arguments):
    result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def rendered(folder, labels, count, seed, kind="red-kernels"):
    write_class_folders(render_sprites(kind, count, seed, 0.4, labels), folder)
    return folder


def grades_in(folder, product):
    found = json.loads(run("grade", folder, "--product", product, "--mm-per-px", 0.4, "--json"))
    return np.array([item["grade"] for item in found["items"]])


def changed_recipe(name, folder, **changes):
    settings = load_recipe(name).model_dump(mode="json", exclude_defaults=True) | changes
    (folder / "recipe.yaml").write_text(yaml.safe_dump(settings))
    return folder / "recipe.yaml"


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return rendered(tmp_path_factory.mktemp("few"), ["sound", "mouldy"], 3, seed=0)


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    folder = rendered(tmp_path_factory.mktemp("unseen"), ["sound", "skin-damaged"], 20, seed=1)
    return rendered(folder, ["stone"], 20, seed=1, kind="foreign")


@pytest.mark.parametrize("labels", [["sound", "skin-damaged"], ["sound"]], ids=["two classes", "good product only"])
def test_the_default_recipe_learns_a_product_and_rejects_stones(labels, unseen, tmp_path):
    folder = rendered(tmp_path / "set", labels, 100 // len(labels), seed=2)
    recipe = changed_recipe("default", tmp_path, area_px=48 * 32, batch=24, max_steps=120)
    run("train", folder, "--out", tmp_path / "new" / "mine.onnx", "--mm-per-px", 0.4, "--recipe", recipe)
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == ["mine.onnx", "mine.yaml"]
    passed = {
        each.name: (grades_in(each, tmp_path / "new" / "mine.yaml") == "sound").mean() for each in unseen.iterdir()
    }
    assert passed["sound"] >= 0.85
    assert passed["skin-damaged"] <= 0.3
    assert passed["stone"] <= 0.05


@pytest.mark.parametrize("name", sorted(path.stem for path in shipped.RECIPES.glob("*.yaml")))
def test_every_recipe_trains_exports_and_grades(name, few, tmp_path):
    """Shrunk to one step on small crops, with narrow dense layers and no download."""
    recipe, small = load_recipe(name), {"batch": 4, "pretrained": False}
    side = SMALLEST_SIDE_PX.get(recipe.network, 32)
    if recipe.teacher:
        small["teacher"] = str(changed_recipe(recipe.teacher, tmp_path, **small).rename(tmp_path / "teacher.yaml"))
    path = changed_recipe(name, tmp_path, **small, size_px=[side, side], hidden=[16] * len(recipe.hidden), int8=False)
    run("train", few, "--out", tmp_path / "model.onnx", "--recipe", path, "--max-steps", 1)
    grades = grades_in(next((few / "sound").iterdir()), tmp_path / "model.yaml")
    assert len(grades) == 1
    assert grades[0] in ("sound", "mouldy", "foreign-matter")


def test_pa_has_the_papers_parameters():
    assert sum(each.numel() for each in build_network(load_recipe("pa"), 5, PA_CROP).parameters()) == 7_055_749 + 704


def test_pa_takes_alexnets_convolutions_from_a_file(tmp_path):
    stored = build_network(Recipe(network="alexnet", normalisation="local"), 2, PA_CROP).body.layers.state_dict()
    save_file(stored, tmp_path / "alexnet.safetensors")
    recipe = load_recipe("pa").model_copy(update={"weights": str(tmp_path / "alexnet.safetensors")})
    assert torch.equal(build_network(recipe, 5, PA_CROP).body.layers.conv5.weight, stored["conv5.weight"])
    with pytest.raises(SorterError, match=r"has no `conv1\.weight`"):
        build_network(
            recipe.model_copy(update={"weights": str(shipped.MODELS / "mobile-start.safetensors")}), 5, PA_CROP
        )


def test_a_timm_model_is_a_recipe_by_its_name():
    assert find_recipe("mobilenetv3_small_100").network == "mobilenetv3_small_100"
    assert tuple(find_recipe("vit_tiny_patch16_224").size_px) == (224, 224)
    with pytest.raises(SorterError, match=r"one of: .*cherry-resnet50"):
        find_recipe("cherry")


def test_an_export_that_differs_from_torch_is_refused():
    class TwoFaced(torch.nn.Module):
        def forward(self, crops):
            means = crops.float().mean((1, 2))
            return means + 10 * torch.onnx.is_in_onnx_export(), means

    with pytest.raises(SorterError, match="differ from torch"):
        export_network(TwoFaced(), np.ones((4, 8, 8, 3), np.uint8))


def test_int8_is_not_kept_if_it_is_less_accurate():
    crops = np.random.default_rng(0).integers(0, 255, (20, 16, 16, 3), np.uint8)
    networks = [build_network(Recipe(), 2, CropSpec(width_px=16, height_px=16)) for _ in range(2)]
    for favourite, network in enumerate(networks):
        network.head[-1].bias.data[favourite] = 1000
    right, wrong = (export_network(network, crops) for network in networks)
    assert not int8_pays(right, quantise(wrong, crops), crops, np.zeros(20, int))


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (5000, 3))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_sharpness(4 * logits, labels, balance=0) == pytest.approx(0.25, rel=0.1)


def test_a_product_file_is_never_overwritten(few, tmp_path):
    (tmp_path / "model.yaml").write_text("model: model.onnx\ngrades: [{name: split, outlet: accept}]\n")
    said = run("train", few, "--out", tmp_path / "model.onnx", "--recipe", "wheat-knn")
    assert "does not fit the new model" in said
    assert load_product(tmp_path / "model.yaml").grades[0].name == "split"


def test_no_class_is_accepted_on_a_guess(tmp_path):
    model = shipped.MODELS / "peanut-pods.onnx"
    (tmp_path / model.name).write_bytes(model.read_bytes())
    write_product(tmp_path / "pods.yaml", model, ["second", "third"], good=[])
    with pytest.raises(SorterError, match="no bank of that name"):
        Grader.load(load_product(tmp_path / "pods.yaml")).rules.outlets(["reject"])


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--out", "model.yaml"], "ends in .onnx"), (["--out", "model.onnx", "--good", "fine"], "not a class")],
)
def test_a_wrong_option_is_refused_before_training(few, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SorterError, match=message):
        run("train", few, *options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("width_px", [40, 38], ids=["folded first layer", "plain first layer"])
def test_int8_gives_nearly_the_same_features(few, width_px):
    crop = CropSpec(width_px=width_px, height_px=24)
    crops = load_dataset(few, crop).crops
    exact = export_network(build_network(Recipe(), 2, crop), crops)
    wanted, given = (run_graph(model, crops)[1] for model in (exact, quantise(exact, crops)))
    assert np.corrcoef(wanted[:, :96].ravel(), given[:, :96].ravel())[0, 1] > 0.999


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_model_trained_on_a_gpu_grades_there_while_another_loads(unseen, tmp_path):
    folder, model = rendered(tmp_path / "set", ["sound", "skin-damaged"], 50, seed=2), tmp_path / "mine.onnx"
    recipe = changed_recipe("plain", tmp_path, batch=24, max_steps=120)
    run("train", folder, "--out", model, "--mm-per-px", 0.4, "--recipe", recipe)
    assert (grades_in(unseen / "sound", tmp_path / "mine.yaml") == "sound").mean() >= 0.85

    running = Classifier(model)
    assert running.provider == "cuda"
    crops = load_dataset(unseen, running.card.crop, 0.4).crops
    expected = Classifier(model, Grading(provider="cpu")).run(crops)[0]
    with ThreadPoolExecutor(1) as loader:
        loading = loader.submit(Classifier, model)
        while not loading.done():
            for count in (1, 7, len(crops)):
                np.testing.assert_allclose(running.run(crops[:count])[0], expected[:count], atol=0.02)
    np.testing.assert_allclose(loading.result().run(crops)[0], expected, atol=0.02)
