"""Runs on more rows than the memory allowed. At full scale they need 12 GB in the temporary folder."""

import shutil
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.files import COLUMNS, write_parquet
from benchmarks.harness import alone, command, duration, header, require_close, timed, versus


def run(scale):
    n = int(200_000_000 * scale)
    header()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "rows").mkdir()
        path = write_parquet(folder / "rows" / "part-0.parquet", n)
        mine, peak = command("binary", path, *COLUMNS, "--exact", "--memory", "1GB")
        theirs = timed(
            lambda: peers.duckdb_exact_auc(
                path, memory_limit="1GB", temp_directory=name, preserve_insertion_order=False
            )
        )
        require_close(mine.answer["auc"], theirs.answer, 1e-10)
        versus(f"`--exact --memory 1GB`, {n:,} distinct scores", mine, "DuckDB, exact SQL in 1 GB", theirs, faster=3)
        alone("its peak memory", f"{peak:,.0f} MB", "under 1.3 GB", peak < 1300)

        for copy in range(1, 5):
            shutil.copyfile(path, path.with_name(f"part-{copy}.parquet"))
        whole, peak = command("binary", path.parent, *COLUMNS)
        require_close(whole.answer["auc"], mine.answer["auc"], 1e-6)
        alone(
            f"the command on {whole.answer['n']:,} rows (that file five times)",
            f"{duration(whole.seconds)}, {peak:.0f} MB",
        )
