"""The line file's `records` section."""

from sorter.config.files import Section


class Records(Section):
    pass
