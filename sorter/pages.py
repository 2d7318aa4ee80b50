"""Self-contained HTML pages: text is escaped, and pictures and charts are inside the file."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import jinja2

from sorter.items import Pixels

if TYPE_CHECKING:  # matplotlib is slow to load, and not every page has a chart
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def render_page(template: str, **values: Any) -> str:
    """Fill a template of sorter/templates. Templates extend page.html and have the filters below."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sorter"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(picture=picture_uri, chart=_chart, percent=percent)
    return environment.get_template(template).render(values)


def write_page(path: Path, page: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, "utf-8", errors="replace")  # a file name that is not UTF-8 may be on it


def new_chart(width_in: float = 6.4, height_in: float = 3.6) -> "tuple[Figure, Axes]":
    from matplotlib.figure import Figure

    figure = Figure((width_in, height_in), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e4e4e4")
    axes.set_axisbelow(True)
    return figure, axes


def percent(share: float | None, decimals: int = 1) -> str:
    return "n/a" if share is None else f"{share:.{decimals}%}"


def picture_uri(image: Pixels) -> str:
    return _data_uri("image/png", cv2.imencode(".png", image)[1].tobytes())


def _chart(figure: "Figure") -> str:
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", metadata={"Date": None})
    return _data_uri("image/svg+xml", drawn.getvalue())


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
