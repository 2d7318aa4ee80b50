"""A model that was taught on the screen: who may sort with it, and what a restart leaves."""

import pytest

from sorter.errors import SorterError
from sorter.runtime.machine import load_machine
from tests.daemon.rig import Rig
from tests.teaching.samples import write_colour_model

CLASSES = ("sound", "red")


def test_it_sorts_only_after_a_trial_here_and_outlives_a_restart_and_its_set(tmp_path):
    with Rig(tmp_path) as rig:
        rig.launch().start_sorting()
        given = {"good": ["sound"], "product": "by-size"}
        identity = load_machine(rig.line_file).pictures_identity
        elsewhere = write_colour_model(tmp_path / "elsewhere.onnx", CLASSES, accepted_on="another")
        model = write_colour_model(tmp_path / "here.onnx", CLASSES, accepted_on=identity)
        with pytest.raises(SorterError, match="has not passed a trial"):
            rig.ask("teach", model=str(elsewhere), **given)
        with pytest.raises(SorterError, match="not an ONNX model"):
            rig.ask("teach", model=str(rig.line_file), **given)
        taught = rig.ask("teach", model=str(model), **given)
        assert (taught["state"], taught["dry"], taught["product"]["name"]) == ("running", False, "by-size")
        assert [grade["name"] for grade in taught["product"]["grades"]][:3] == ["red", "large", "small"]
        with pytest.raises(SorterError, match="changed meanwhile"):
            rig.ask("teach", model=str(model), **given)
        assert rig.ask("unteach")["product"]["model"] is None
        assert rig.ask("undo")["product"] == taught["product"]

        rig.kill()
        model.unlink()
        assert rig.launch().status["product"] == taught["product"]

        rig.kill()
        own = {"model": elsewhere.name, "grades": [{"name": "sound", "outlet": "accept"}]}
        rig.write("product.yaml", own | {"name": "by-size"})
        assert rig.launch().status["product"]["taught_models"] == 0
