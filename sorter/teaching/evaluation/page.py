"""An evaluation as one HTML file."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sorter.items import Pixels
from sorter.pages import new_chart, render_page
from sorter.teaching.evaluation.evaluate import Evaluation
from sorter.teaching.sets.crops import crop_photos
from sorter.teaching.sets.dataset import Dataset
from sorter.vision.crop import CropSpec

_SHOWN_LOSS = 0.3  # no plant runs to the right of this


def evaluation_page(report: Evaluation, dataset: Dataset) -> str:
    curve = _curve_chart(report) if report["curve"] else None
    return render_page("evaluation.html", report=report, curve=curve, pictures=_pictures(report, dataset))


def _pictures(report: Evaluation, dataset: Dataset) -> dict[str, Pixels]:
    """Cut again from the photos, since the model's own crops are too small to judge a label by."""
    path_of = {dataset.name_of(row): path for row, path in enumerate(dataset.paths)}
    names = [entry["file"] for entry in report["likeliest_wrong_labels"]]
    spec = CropSpec(width_px=160, height_px=112, whole_picture=dataset.crop.whole_picture)
    parts = crop_photos([path_of[name] for name in names], spec, 1)
    return {names[row]: crop for part in parts for row, crop in zip(part.rows, part.crops, strict=True)}


def _curve_chart(report: Evaluation) -> Figure:
    figure, axes = new_chart()
    lost, removed = ([point[name] for point in report["curve"]] for name in ("good_lost", "defects_removed"))
    axes.step(lost, removed, where="post", color="#1f6fb2", clip_on=True, label="as the defect threshold moves")
    now = report["operating_point"]
    axes.plot(now["good_lost"], now["defects_removed"], "o", color="#c2410c", clip_on=False, label="as set")
    axes.axvline(now["allowed_loss"], color="#59626b", linestyle=":", label="allowed loss")
    axes.set(xlabel="Good product lost", ylabel="Defects removed", ylim=(0, 1.02))
    axes.set_xlim(0, min(max(_SHOWN_LOSS, 1.2 * now["good_lost"]), 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(loc="lower right", frameon=False)
    return figure
