from pathlib import Path

import pytest

from sorter.cli.file_errors import explain


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda: Path("file").mkdir(exist_ok=True), "A file is in the way of the folder file."),
        (lambda: Path("file/out").mkdir(parents=True), "A file is in the way of the folder file/out."),
        (lambda: Path("folder").write_text(""), "folder is a folder."),
        (lambda: Path("nowhere/{a}").write_text(""), "nowhere/{a} cannot be found or made."),
        (lambda: Path("/dev/full").write_text("a"), "There is no room"),
        (lambda: Path("a" * 300).write_text(""), "too long"),
    ],
)
def test_a_wrong_place_is_put_in_words(tmp_path, monkeypatch, mistake, said):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    Path("folder").mkdir()
    with pytest.raises(OSError) as caught:
        mistake()
    assert said in explain(caught.value)
