"""The line file's `supervision` section: when the daemon warns and faults."""

from sorter.config.files import Section


class Supervision(Section):
    pass
