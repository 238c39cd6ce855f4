import pytest

from tests.monitor.rig import Rig


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


@pytest.fixture(params=["running", "restarted"])
def read(request, rig):
    """Reads to the end, with one monitor throughout or with a new one each time."""
    if request.param == "restarted":
        yield lambda: (rig.run(), rig.accumulator)[1]
    else:
        with rig.monitor() as monitor:
            yield lambda: (monitor.run(once=True), monitor.accumulator())[1]
