"""Each fault that can be put into a running rig and taken out again, with the alarm that it must raise."""

import signal
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Injection(NamedTuple):
    alarm: str
    inject: Callable
    mend: Callable


def _camera(alarm, **trouble):
    return Injection(
        alarm,
        lambda rig: vars(rig.camera).update(trouble),
        lambda rig: vars(rig.camera).update(trouble=None, alter=None),
    )


def _pipeline(alarm, name):
    return Injection(alarm, lambda rig: (rig.folder / name).touch(), lambda rig: (rig.folder / name).unlink())


def _interlock(name):
    return Injection(
        name.replace("_", "-"),
        lambda rig: rig.board.set_interlock(name),
        lambda rig: rig.board.set_interlock(name, False),
    )


def _one_lamp_out(image):
    image = image.copy()
    image[:, : image.shape[1] // 3] //= 2
    return image


def _halt_belt(rig):
    held, random = [], np.random.default_rng(0)

    def same_scene(image):
        held[:] = held or [image]
        return held[0] ^ random.integers(0, 4, image.shape, np.uint8)  # a sensor's noise goes on

    rig.camera.alter = same_scene


INJECTIONS = {
    "camera stalled": _camera("camera-stalled", trouble="stalled"),
    "camera unplugged": _camera("camera-lost", trouble="unplugged"),
    "camera frozen": _camera("camera-frozen", trouble="frozen"),
    "light failed": _camera("light-failed", alter=lambda image: image // 16),
    "one lamp failed": _camera("light-failed", alter=_one_lamp_out),
    "view blocked": _camera("background", alter=lambda image: image | 192),
    "belt stopped": _camera("belt-stopped")._replace(inject=_halt_belt),
    "board unplugged": Injection("link-lost", lambda rig: rig.board.unplug(), lambda rig: rig.board.replug()),
    "link cut": Injection(
        "link-lost", lambda rig: rig.board.cut_wires(), lambda rig: rig.board.cut_wires(False, False)
    ),
    "board reset": Injection("board-reset", lambda rig: rig.board.reset(), lambda rig: None),
    "emergency stop": _interlock("emergency_stop"),
    "door open": _interlock("door"),
    "air lost": _interlock("air"),
    "pipeline hung": _pipeline("pipeline-hung", "hang"),
    "pipeline failed": _pipeline("pipeline-failed", "fail"),
    "overload": _pipeline("too-late", "crawl"),
    "SIGSTOP": Injection(
        "heartbeat",
        lambda rig: rig.process.send_signal(signal.SIGSTOP),
        lambda rig: rig.process.send_signal(signal.SIGCONT),
    ),
}


def launch_hindered(rig, **environment):
    return rig.launch(module="tests.daemon.hindered", HINDRANCES=str(rig.folder), **environment)
