"""A line file that holds a password, and that every user may read."""

import pytest
import yaml

from sorter.config.line import load_line
from tests.daemon.rig import LINE, merged


@pytest.mark.parametrize(
    ("changes", "has_password"),
    [
        ({"camera": {"source": "rtsp://admin:s3cret@127.0.0.1/main"}}, True),
        ({"camera": {"source": "http://127.0.0.1/video.cgi?user=admin&loginpass=s3cret"}}, True),
        ({"web": {"password": "s3cret-enough"}}, True),
        ({"mqtt": {"username": "line", "password": "s3cret"}}, True),
        ({"camera": {"source": "http://127.0.0.1:8080/?action=stream"}}, False),
        ({"camera": {"source": "genicam:1"}}, False),
    ],
)
@pytest.mark.parametrize("mode", [0o644, 0o640])
def test_it_loads_with_a_warning_that_gives_the_fix(tmp_path, caplog, changes, has_password, mode):
    path = tmp_path / "my line.yaml"
    path.write_text(yaml.safe_dump(merged(LINE, changes)))
    path.chmod(mode)
    assert load_line(path).name == LINE["name"]
    assert (f"chmod o= '{path}'" in caplog.text) == (has_password and mode == 0o644)
    assert "s3cret" not in caplog.text
