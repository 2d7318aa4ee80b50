"""The page's one document. It carries its styles, its words and Stop, so that Stop needs no second file."""

import base64
import hashlib
import json
import logging
from pathlib import Path
from string import Template

from starlette.responses import HTMLResponse

from sorter.translation import read_book
from sorter.web.guard import CONTENT_POLICY

log = logging.getLogger(__name__)

STATIC = Path(__file__).with_name("static")
_STYLES = ("frame.css", "views.css", "check.css", "teach.css")
_LANGUAGES = ("en", "zh")


def page_response(folder: Path = STATIC, template: str = "index.html", **names: str) -> HTMLResponse:
    """A template takes those of $styles, $books, $words and $stop that it needs, and `names` go in as they are."""
    styles = "".join(_optional_text(folder / name) for name in _STYLES)
    books = {name: read_book(folder / f"lang/{name}.json") for name in _LANGUAGES}
    words, stop = ((folder / f"inline/{name}.js").read_text("utf-8") for name in ("words", "stop"))
    document = Template((folder / template).read_text("utf-8")).substitute(
        names, styles=styles, books=json.dumps(books).replace("<", r"\u003c"), words=words, stop=stop
    )
    policy = f"{CONTENT_POLICY}; style-src {_source(styles)}; script-src 'self' {_source(words)} {_source(stop)}"
    return HTMLResponse(document, headers={"Content-Security-Policy": policy})


def _optional_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        log.warning("The page goes without %s: %s", path, error)
        return ""


def _source(inline: str) -> str:
    """How a content policy names inline text that it allows."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
