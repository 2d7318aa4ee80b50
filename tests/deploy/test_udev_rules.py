"""The udev rules against Arduino's own list of USB ids. Needs arduino-core-avr."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

RULES = Path(__file__).parents[2] / "deploy" / "70-sorter.rules"
BOARDS = Path("/usr/share/arduino/hardware/arduino/avr/boards.txt")


def applied(device):
    """What the rules assign to a device with these keys."""
    assigned = {}
    for rule in RULES.read_text().splitlines():
        terms = re.findall(r'([\w{}]+)(==|\+?=)"([^"]*)"', rule)
        tests = [(device.get(key, ""), value.split("|")) for key, operator, value in terms if operator == "=="]
        if tests and all(any(fnmatchcase(found, pattern) for pattern in patterns) for found, patterns in tests):
            assigned |= {key: value for key, operator, value in terms if operator != "=="}
    return assigned


def serial_port(vendor, product):
    return applied({"SUBSYSTEM": "tty", "ATTRS{idVendor}": vendor.lower(), "ATTRS{idProduct}": product.lower()})


@pytest.mark.parametrize("board", ["mega", "uno"])
def test_every_id_of_a_board_is_named_and_stays_in_dialout(board):
    listed = BOARDS.read_text()
    vendors, products = (re.findall(rf"^{board}\.{key}\.\d+=0x(\w+)", listed, re.MULTILINE) for key in ("vid", "pid"))
    assert len(vendors) >= 5
    for ids in zip(vendors, products, strict=True):
        port = serial_port(*ids)
        assert (port["SYMLINK"], port["GROUP"], port["ENV{ID_MM_DEVICE_IGNORE}"]) == ("sorter-board", "dialout", "1")


@pytest.mark.parametrize("ids", [("0403", "6001"), ("1a86", "7523")])
def test_a_nanos_common_adapter_is_not_probed_and_not_named(ids):
    assert serial_port(*ids) == {"ENV{ID_MM_DEVICE_IGNORE}": "1"}


@pytest.mark.parametrize(("interfaces", "group"), [(":ef0500:ef0501:ef0502:", "video"), (":080650:", None)])
def test_any_makers_usb3_vision_camera_is_opened_but_no_disk(interfaces, group):
    device = {"SUBSYSTEM": "usb", "ENV{DEVTYPE}": "usb_device", "ENV{ID_USB_INTERFACES}": interfaces}
    assert applied(device | {"ATTR{idVendor}": "1e10"}).get("GROUP") == group
