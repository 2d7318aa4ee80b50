"""The line file's `web` section."""

from sorter.config.files import Section


class Web(Section):
    pass
