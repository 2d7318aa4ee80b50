"""Reading a few hundred scattered pixels of each frame, several times quicker than by indexing."""

import numpy as np

from sorter.items import Floats, Ints, Pixels

ROWS_A_LOOK = 60  # a line camera's slices are so thin that only every few are worth probing


class Probes:
    """Rows are given as shares of the height, since a line camera's frames vary in it."""

    def __init__(self, row_shares: Floats, columns: Ints) -> None:
        self._row_shares, self._columns = row_shares, columns
        self._shape: tuple[int, ...] = ()
        self._offsets = columns

    def read(self, image: Pixels) -> Pixels:
        """With the shape of `columns`, by blue, green and red."""
        if image.shape != self._shape:
            self._shape = image.shape
            self._offsets = (self._row_shares * len(image)).astype(np.intp) * image.shape[1] + self._columns
        if image.flags.c_contiguous:
            return image.reshape(-1, 3).take(self._offsets, axis=0)
        return image[np.divmod(self._offsets, image.shape[1])]
