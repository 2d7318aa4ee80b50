"""The line file's `modbus` and `mqtt` sections."""

from sorter.config.files import Section


class Modbus(Section):
    pass


class Mqtt(Section):
    pass
