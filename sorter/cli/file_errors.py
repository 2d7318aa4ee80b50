"""What the system says of a file, as a cause and a fix."""

import errno

_NOT_A_FOLDER = "A file is in the way of the folder {path}. Name another folder."
_MESSAGES = {
    errno.EEXIST: _NOT_A_FOLDER,
    errno.ENOTDIR: _NOT_A_FOLDER,
    errno.EISDIR: "{path} is a folder. Name a file.",
    errno.ENOENT: "{path} cannot be found or made. Check the path.",
    errno.EACCES: "This user may not use {path}. Name another place, or change its permissions.",
    errno.EROFS: "{path} is on a read-only disk. Name another place.",
    errno.ENOSPC: "There is no room for {path}. Free some space, or name another disk.",
}


def explain(error: OSError) -> str:
    if error.errno not in _MESSAGES:
        return str(error)
    return _MESSAGES[error.errno].format(path=error.filename or "the file")
