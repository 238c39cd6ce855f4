"""Real engines, started once, with every socket on the loopback interface."""

import os
import shutil
import sys

import pytest

from tests.engines import rows
from tests.engines.sockets import free_port


@pytest.fixture(scope="session")
def table():
    return rows.table()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    pytest.importorskip("dask.dataframe")
    distributed = pytest.importorskip("distributed")
    # The scheduler serves HTTP even without a dashboard.
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def pyspark():
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java 17")
    with pytest.MonkeyPatch.context() as patch:
        # These jobs end before Java's optimising compiler has paid for the processor time that it takes.
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        yield pytest.importorskip("pyspark")


@pytest.fixture(scope="module")
def spark(pyspark, tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "500",
        # The same JVM is the server of Spark Connect.
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(free_port()),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # Two cores, and two attempts at each task.
        with SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def connect(spark):
    """A session of Spark Connect, which reaches the JVM only through gRPC."""
    with pytest.MonkeyPatch.context() as patch:
        # Otherwise gRPC would log to the standard error of later tests' child processes.
        patch.setenv("GRPC_ENABLE_FORK_SUPPORT", "0")
        for library in "grpc", "grpc_status", "google.rpc", "zstandard":
            pytest.importorskip(library)
        from pyspark.sql.connect.session import SparkSession

        port = spark.conf.get("spark.connect.grpc.binding.port")
        with SparkSession(f"sc://127.0.0.1:{port}") as session:
            yield session
