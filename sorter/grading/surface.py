"""What a product's rules ask of an item's surface. Nothing is measured that they do not ask for."""

import numpy as np

from sorter.config.product import COLOURS, SURFACE, Product
from sorter.items import Floats, Pixels
from sorter.vision.crop import CropSpec, without_rim
from sorter.vision.item_colour import face_of, lab_of
from sorter.vision.skin import damaged_skin_share


class SurfaceMeter:
    def __init__(self, product: Product, crop: CropSpec) -> None:
        self._product, self._rim_px = product, crop.rim_px
        self.measures = [name for name in product.measured if name in SURFACE]
        self._colours = [name for name in self.measures if name in COLOURS]
        # The first conversion also builds OpenCV's tables, which must not hold up a frame.
        self._usual_lab = lab_of(product.usual_rgb or (0, 0, 0)) if self._colours else np.zeros(3)

    def measure(self, crops: Pixels, areas_mm2: Floats) -> dict[str, Floats]:
        """By name, a value for each crop."""
        found = {}
        if "skin_damage" in self.measures:
            alone = np.stack([without_rim(crop, self._rim_px) for crop in crops]) if self._rim_px else crops
            found["skin_damage"] = damaged_skin_share(alone, self._product.bare_green_to_red)
        faces = [face_of(crop, self._rim_px) for crop in crops] if self._colours else []
        if "lightness" in self.measures or "colour_distance" in self.measures:
            lab = np.array([face.mean_lab() for face in faces])
            found["lightness"], found["colour_distance"] = lab[:, 0], np.linalg.norm(lab - self._usual_lab, axis=1)
        if "spot_mm2" in self.measures:
            lightness, contrast = float(self._usual_lab[0]), self._product.spot_contrast
            found["spot_mm2"] = areas_mm2 * [face.spotted_share(lightness, contrast) for face in faces]
        return {name: found[name] for name in self.measures}
