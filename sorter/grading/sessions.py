"""ONNX Runtime sessions, on the CPU or on a GPU."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime

from sorter.grading.card import Card, Scores
from sorter.items import Pixels

INPUT, OUTPUTS = "crops", ["scores", "novelty"]
_CUDA = "CUDAExecutionProvider"
CUDA_BATCHES = (1, 2, 4, 8, 16, 32, 64)
_NO_GRAPH = -1
_DEVICE = threading.Lock()  # while a new model captures a graph, CUDA forbids the running one its copies
_FATAL_ONLY = 4  # failures come back as exceptions, and are explained once, by the caller


def cpu_session(model: bytes, threads: int) -> Any:
    return onnxruntime.InferenceSession(model, _options(threads), ["CPUExecutionProvider"], enable_fallback=False)


def _options(threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, _FATAL_ONLY
    # Threads that went on spinning between runs would starve the other stages.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


class FixedBatches:
    """Runs a session at a few batch sizes only, each with its own buffers on the device.

    cuDNN retunes for each new size, which takes hundreds of ms, and a CUDA graph replays fixed addresses. ONNX Runtime
    keeps graphs by thread, and would capture them again in the middle of a run, so one thread makes every call.
    """

    def __init__(self, session: Any, card: Card, device: str) -> None:
        self._session, self._thread = session, ThreadPoolExecutor(1, "gpu")
        self._slots = {size: self._thread.submit(self._warmed, card, device, size).result() for size in CUDA_BATCHES}

    def run(self, crops: Pixels) -> tuple[Scores, Scores]:
        return self._thread.submit(self._run, crops).result()

    def _warmed(self, card: Card, device: str, size: int) -> "_Slot":
        slot = _Slot(self._session, card, device, size)
        self._session.run_with_iobinding(slot.binding, _as_graph(_NO_GRAPH))  # the tuning, which holds nobody up
        for _ in range(3):  # a graph is captured only after some plain runs
            with _DEVICE:
                self._session.run_with_iobinding(slot.binding, slot.options)
        return slot

    def _run(self, crops: Pixels) -> tuple[Scores, Scores]:
        count = len(crops)
        slot = next(slot for size, slot in self._slots.items() if size >= count)
        slot.staged[:count] = crops
        with _DEVICE:
            slot.crops.update_inplace(slot.staged)
            self._session.run_with_iobinding(slot.binding, slot.options)
            return slot.scores.numpy()[:count].copy(), slot.novelty.numpy()[:count].copy()


class _Slot:
    def __init__(self, session: Any, card: Card, device: str, size: int) -> None:
        self.staged = np.zeros((size, card.crop.height_px, card.crop.width_px, 3), np.uint8)
        empty = onnxruntime.OrtValue.ortvalue_from_shape_and_type
        self.crops = empty(self.staged.shape, np.uint8, device)
        self.crops.update_inplace(self.staged)
        self.scores = empty((size, len(card.classes)), np.float32, device)
        self.novelty = empty((size,), np.float32, device)
        self.binding = session.io_binding()
        self.binding.bind_ortvalue_input(INPUT, self.crops)
        for name, value in zip(OUTPUTS, (self.scores, self.novelty), strict=True):
            self.binding.bind_ortvalue_output(name, value)
        self.options = _as_graph(size)


def _as_graph(number: int) -> Any:
    options = onnxruntime.RunOptions()
    options.add_run_config_entry("gpu_graph_id", str(number))
    return options


def cuda_batches(model: bytes, card: Card, threads: int) -> FixedBatches:
    """Warmed up on the GPU, or a RuntimeError that says why not."""
    onnxruntime.preload_dlls()
    problem = "its libraries did not load"
    # A graph needs every node on the GPU, which not every model allows.
    for graph in ("1", "0"):
        providers = [(_CUDA, {"enable_cuda_graph": graph})]
        try:
            session = onnxruntime.InferenceSession(model, _options(threads), providers, enable_fallback=False)
            if _CUDA in session.get_providers():  # without its libraries, the session is quietly the CPU's
                return FixedBatches(session, card, "cuda")
        except Exception as error:  # ONNX Runtime's errors have no common base
            problem = str(error).splitlines()[0]
    raise RuntimeError(problem)


def require_cuda() -> None:
    """Asking the driver first spares a PC without one the loading of CUDA's libraries, and their complaints."""
    import ctypes
    import sys

    if _CUDA not in onnxruntime.get_available_providers():
        raise RuntimeError("this build of ONNX Runtime has no CUDA provider")
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise RuntimeError("there is no NVIDIA driver") from None
    if code := driver.cuInit(0):
        raise RuntimeError(f"the NVIDIA driver found no usable GPU, error {code}")
