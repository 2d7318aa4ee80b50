"""Lengths from `sorter grade --coin-mm` against people's outlines: python benchmarks/photo_lengths.py BEANS_FOLDER"""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from calibration_coins import outline_diameter_px
from scipy.spatial.distance import pdist

COIN_MM = 23


def main(folder: Path) -> None:
    command = [sys.executable, "-m", "sorter", "grade", folder, "--coin-mm", str(COIN_MM), "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    scales = {Path(photo["file"]).name: photo["scale"] for photo in report["photos"]}
    errors, coins, found, counted, imagined, beans = [], 0, 0, 0, 0, 0
    for name, outlines in json.loads((folder / "outlines.json").read_text()).items():
        items = [item for item in report["items"] if Path(item["file"]).name == name]
        coin = next((each["points"] for each in outlines if each["label"] == "reference"), None)
        if coin is None:
            imagined += scales[name] == "coin"
            continue
        coins, found = coins + 1, found + (scales[name] == "coin")
        for outline in outlines:
            corners = np.array(outline["points"], np.float32)
            inside = [item for item in items if cv2.pointPolygonTest(corners, (item["x_px"], item["y_px"]), False) > 0]
            if outline["label"] == "reference":
                counted += len(inside)
                continue
            beans += 1
            if len(inside) == 1 and inside[0]["length_mm"]:
                # Their length is the greatest distance across their outline, at the scale of their outline of the coin.
                errors.append(inside[0]["length_mm"] / (pdist(corners).max() * COIN_MM / outline_diameter_px(coin)) - 1)
    print(f"{found} of {coins} coins found, {counted} counted as items, {imagined} imagined in photos with none")
    print(
        f"{len(errors)} of {beans} lengths: {np.mean(errors):+.2%} on average, {np.mean(np.abs(errors)):.2%} unsigned"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
