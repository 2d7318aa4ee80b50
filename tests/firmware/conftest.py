import pytest

from tests.firmware import boards


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    if boards.tools_missing():
        pytest.skip(f"the firmware cannot be built here: {boards.TOOLS}")
    return boards.build(tmp_path_factory.mktemp("firmware"))


@pytest.fixture(params=boards.NAMES)
def board(request):
    built = None if request.param == "virtual" else request.getfixturevalue("built")
    with boards.start(request.param, built) as started:
        yield started
