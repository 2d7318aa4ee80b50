import pytest

from sorter import shipped
from sorter.config.line import load_line
from sorter.errors import SorterError

LINE = """\
camera: {kind: area, mm_per_px: 0.28}
transport:
  direction: down
  speed_m_s: 3.0
ejectors:
  - {name: reject, distance_mm: 300, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 64,
     open_lag_ms: 2, close_lag_ms: 2}
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "line.yaml").write_bytes(text.encode(encoding))
    return load_line(tmp_path / "line.yaml")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (LINE.replace("\n", "\r\n"), "utf-8-sig"),
        (LINE, "utf-16"),
        ("---\n# 花生\n\n" + LINE + "\nboard:\n", "utf-8"),
        (LINE.replace("camera", "Camera").replace("down", "DOWN").replace("area", "Area"), "utf-8"),
        (LINE.replace("3.0", '"3"').replace("300", "3e2").replace("64", "064"), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_is_the_same_line(tmp_path, text, encoding):
    assert load(tmp_path, text, encoding) == load(tmp_path, LINE)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("speed_m_s", "speed", r"line 4: unknown key `transport.speed`. The unit .* `speed_m_s`"),
        ("pitch_mm", "pich_mm", r"line 6: .*Did you mean `pitch_mm`"),
        ("3.0", "3 m/s", r"line 4: `transport.speed_m_s` is '3 m/s'. Write a plain number"),
        ("8.4", "8,4", "decimal point"),
        ("open_lag_ms: 2", "open_lag_ms:2", "space after the colon"),
        ("down", "sideways", r"line 3: .*'down', 'up', 'left' or 'right'"),
        ("kind: area", "kind: line", "needs `lines_per_s`"),
        ("  speed_m_s: 3.0\n", "", "`transport.speed_m_s` is missing"),
        ("  speed_m_s: 3.0\n", "  speed_m_s: 3\n  speed_m_s: 2\n", "line 5: `speed_m_s` is already set on line 4"),
        ("  direction", "\tdirection", "line 3: not valid YAML"),
        ("3.0", "nan", "finite"),
        ("name: reject", "name: accept", "falls through"),
        ("camera", "version: 2\ncamera", "Update sorter"),
        (LINE, "", "holds no"),
    ],
)
def test_a_mistake_is_named_once_with_its_fix(tmp_path, old, new, said):
    with pytest.raises(SorterError, match=said) as caught:
        load(tmp_path, LINE.replace(old, new))
    assert "\n" not in str(caught.value)


def test_banks_can_share_settings_through_an_anchor(tmp_path):
    text = LINE.replace("- {", "- &bank {") + "  - {<<: *bank, name: no, distance_mm: 400}\n"
    line = load(tmp_path, text)
    assert [(bank.name, bank.pitch_mm) for bank in line.ejectors] == [("reject", 8.4), ("no", 8.4)]
    assert line.first_channels == [0, 64]


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 5000 + "]" * 5000,
        "a: &a [*a]",
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
        "#" * 300_000,
    ],
    ids=["deep", "circular", "multiplying", "long"],
)
def test_a_file_past_the_limits_is_refused(tmp_path, text):
    with pytest.raises(SorterError, match=r"nested|levels|too large"):
        load(tmp_path, text)


@pytest.mark.parametrize("path", sorted(shipped.LINES.glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_lines_load_by_name(path):
    assert load_line(path.stem) == load_line(path)
