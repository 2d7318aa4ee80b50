"""The manual against the product."""

import re
import shlex

import typer

from docs.tools import alarm_card
from sorter.cli.app import app
from tests.daemon.rig import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("firmware_protocol/*.md"))]
CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", CODE_BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page.name}: {path}#{anchor}"


def unknown_words(page, root):
    for line in re.findall(r"(?:^|`) *sorter ([a-z][^`\n#|]*)", page.read_text(), re.MULTILINE):
        command, words = root, shlex.split(re.sub(r"[][']", "", line))
        if words[0] not in root.commands:
            continue  # a sentence
        for word in words:
            command = getattr(command, "commands", {}).get(word, command)
        options = {"--help", *(name for each in command.params for name in (*each.opts, *each.secondary_opts))}
        yield from (f"{page.name}: sorter {line}" for word in words if word.startswith("--") and word not in options)


def test_every_link_leads_somewhere():
    assert [link for page in PAGES for link in broken_links(page)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_every_option_that_is_shown_exists():
    root = typer.main.get_command(app)
    assert [line for page in PAGES for line in unknown_words(page, root)] == []


def test_the_alarm_card_is_current():
    assert alarm_card.OUT.read_text("utf-8") == alarm_card.alarm_card(), "run: python -m docs.tools.alarm_card"
