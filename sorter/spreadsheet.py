"""Cells of CSV files."""

import numpy as np


def as_text(cell: str) -> str:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def fixed(values: np.ndarray, decimals: int) -> list[str]:
    form = f"%.{decimals}f"
    return [form % value for value in values.tolist()]
