import sys
from pathlib import Path

import pytest

from sorter.cli.app import main


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("demo --out file", "a file is in the way"),
        ("demo --out file/out", "Part of the path is a file"),
        ("calibrate target --out folder.pdf", "Give the name of a file"),
    ],
)
def test_a_wrong_place_is_put_in_words(tmp_path, monkeypatch, words, said):
    monkeypatch.chdir(tmp_path)
    Path("file").write_text("kept")
    Path("folder.pdf").mkdir()
    monkeypatch.setattr(sys, "argv", ["sorter", *words.split()])
    with pytest.raises(SystemExit, match=said):
        main()
    assert Path("file").read_text() == "kept"
