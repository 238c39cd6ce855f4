"""Score a Spark DataFrame, slice by slice, on two local cores. Needs Java 17 and: pip install ".[spark]"."""

import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession

import streameval as se

# Spark's workers must run a Python that has streameval.
os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
local = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}

with SparkSession.builder.master("local[2]").config(map=local).getOrCreate() as spark:
    frame = spark.read.csv(str(Path(__file__).resolve().with_name("breast_cancer.csv")), header=True, inferSchema=True)
    total = se.accumulate(frame, se.Sliced(se.BinaryAccumulator()), prediction="score", actual="malignant", by="size")

result = total.compute()
print(f"{result.overall.n} rows, AUC {result.overall.auc:.6f}")
for part in result.slices:
    print(f"  {part.key['size']}: {part.result.n} rows, AUC {part.result.auc:.6f}")
