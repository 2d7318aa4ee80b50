"""The coin finder against people's outlines of real coins: python benchmarks/calibration_coins.py BEANS_FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np

from sorter.capture.pictures import read_picture
from sorter.vision.discs import find_disc


def outline_diameter_px(points):
    """Of the circle through its corners. The polygon's own area would be too small, since it cuts the arcs off."""
    corners = np.array(points)
    x, y, offset = np.linalg.lstsq(np.column_stack([2 * corners, np.ones(len(corners))]), (corners**2).sum(axis=1))[0]
    return 2 * np.sqrt(offset + x * x + y * y)


def scale_errors(folder):
    """For each photo with a coin, the share by which the scale differs from its outline's; and the coins imagined."""
    errors, imagined = {}, []
    for name, shapes in sorted(json.loads((folder / "outlines.json").read_text()).items()):
        coin = find_disc(read_picture(folder / name))
        if outline := next((shape["points"] for shape in shapes if shape["label"] == "reference"), None):
            errors[name] = outline_diameter_px(outline) / coin.radii_px.sum() - 1 if coin else np.inf
        elif coin:
            imagined.append(name)
    return errors, imagined


if __name__ == "__main__":
    errors, imagined = scale_errors(Path(sys.argv[1]))
    for name, error in errors.items():
        print(f"{name} {error:+.2%}")
    print(f"worst {max(map(abs, errors.values())):.2%}; coins found where there is none: {len(imagined)}")
