"""Line-scan frames in slices, so that an item need not wait for the end of its frame."""

from collections.abc import Iterator

from sorter.capture.frame import Frame, FrameSource

SLICE_S = 0.005


def slice_rows(lines_per_s: float) -> int:
    return max(1, int(SLICE_S * lines_per_s))


def sliced(frames: FrameSource, lines_per_s: float | None, together: int = 1) -> Iterator[Frame]:
    """Slices, or runs of them `together`, numbered so that a dropped frame leaves a gap. Area frames pass through."""
    if lines_per_s is None:
        yield from frames
        return
    rows, extra = together * slice_rows(lines_per_s), 0
    for frame in frames:
        extra -= 1
        for first in range(0, len(frame.image), rows):
            extra += 1
            time_s = frame.time_s + first / lines_per_s
            yield Frame(frame.image[first : first + rows], time_s, frame.sequence + extra, frame.conditions)
