"""The product file's `tolerances` section: what a lot must meet to pass."""

from sorter.config.files import Section


class Tolerances(Section):
    pass
