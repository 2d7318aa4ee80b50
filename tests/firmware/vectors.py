from tests.firmware.boards import FIRMWARE

_LINES = (FIRMWARE / "vectors.txt").read_text().splitlines()
VECTORS = {line.split()[0]: bytes.fromhex(line.split(maxsplit=1)[1]) for line in _LINES if line[:1].isalpha()}
BAD_FRAMES = [frame for name, frame in VECTORS.items() if name.startswith("bad_")]
