"""Life without the engines, and the switch that keeps CI from settling for it."""

import os
import shutil
import subprocess
import sys

import pytest

import streameval as se
from tests.engines.rows import BINARY

pytestmark = pytest.mark.engines


def test_no_engine_is_imported_until_it_is_used():
    code = (
        "import sys, streameval.jobs.dask, streameval.jobs.spark; from streameval import *;"
        "print(*{'dask', 'distributed', 'pyspark', 'torch'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


def test_all_reduce_without_torch_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch.distributed", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[torch\]"'):
        se.all_reduce(se.BinaryAccumulator())


def test_the_training_adapters_without_torch_name_the_install_command():
    code = "import sys; sys.modules['torch'] = None; import streameval.torch"
    assert (
        'pip install ".[torch]"' in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize(
    ("library", "lacking", "extra"), [("dask", "dask.dataframe", "dask"), ("pyspark", "pandas", "spark")]
)
def test_half_an_engine_names_the_install_command(monkeypatch, library, lacking, extra):
    frame = type("DataFrame", (), {"__module__": library, "mapInArrow": None, "isStreaming": False})()
    monkeypatch.setitem(sys.modules, lacking, None)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        BINARY.on(frame)


@pytest.mark.parametrize(
    ("required", "code", "summary"), [("", 0, "3 skipped, 1 xfailed"), ("1", 1, "1 failed, 1 xfailed, 2 errors")]
)
@pytest.mark.long
def test_a_skip_fails_when_everything_is_required(request, tmp_path, required, code, summary):
    shutil.copy(request.config.rootpath / "tests/conftest.py", tmp_path)
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('no_such_engine')")
    (tmp_path / "test_each.py").write_text(
        "import pytest\n"
        "def test_inside(): pytest.skip()\n"
        "@pytest.mark.skip\ndef test_marked(): pass\n"
        "@pytest.mark.xfail\ndef test_expected(): assert False\n"
    )
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:warnings", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env={**os.environ, "STREAMEVAL_REQUIRE_ALL": required},
        capture_output=True,
        text=True,
    )
    assert run.returncode == code
    assert summary in run.stdout
