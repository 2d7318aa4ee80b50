"""Writes docs/alarm-card.html from the alarm catalogue: one A4 page in English, and one in Chinese.

Run: python -m docs.tools.alarm_card
"""

import html
import json
import re
from pathlib import Path

from sorter.monitors.notices import TEXTS, Notice
from sorter.plant.registers import CODES
from sorter.web.page import STATIC

OUT = Path(__file__).parents[1] / "alarm-card.html"
HEADINGS = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))
HEAD = """<!doctype html>
<!-- Made by `python -m docs.tools.alarm_card`. -->
<meta charset="utf-8">
<title>sorter: alarm card</title>
<style>
  @page { size: A4; margin: 8mm; }
  body { font: 7pt/1.15 Arial, sans-serif; max-width: 194mm; margin: auto; }
  section { columns: 2; column-gap: 5mm; }
  section + section { break-before: page; }
  h1, h2, .first { column-span: all; margin: 1.2mm 0; }
  h2 { font-size: 10pt; border-bottom: .6mm solid; }
  h2.alarm { color: #b3261e; }
  h2.warning { color: #8a5a00; }
  .first { font-size: 9pt; }
  div { break-inside: avoid; padding: .4mm 0; border-bottom: .1mm solid #bbb; }
</style>"""


def plain(text: str, headings: dict[str, str]) -> str:
    """With a gap for each figure that the screen fills in."""
    text = re.sub(r"\{\w+\}", "…", text.replace("{detail}", headings["detail"]))
    return re.sub("`(.*?)`", r"<i>\1</i>", html.escape(text))


def page(language: str, texts: dict[str, tuple[str, str]]) -> list[str]:
    headings = HEADINGS[language]
    rows = [f'<section lang="{language}">', f"<h1>{headings['title']}</h1>", f"<p class=first>{headings['first']}</p>"]
    for level in ("alarm", "warning"):
        rows.append(f"<h2 class={level}>{headings[level]}</h2>")
        for code in sorted(code for code in TEXTS if Notice(code).level == level):
            cause, remedy = (plain(text, headings) for text in texts[code])
            rows.append(f"<div><b>{code}</b> ({CODES.index(code) + 1}) {cause} → {remedy}</div>")
    return [*rows, "</section>"]


def alarm_card() -> str:
    chinese = json.loads((STATIC / "lang/zh.json").read_text("utf-8"))["notices"]
    return "\n".join([HEAD, *page("en", TEXTS), *page("zh", chinese), ""])


if __name__ == "__main__":
    OUT.write_text(alarm_card(), "utf-8")
