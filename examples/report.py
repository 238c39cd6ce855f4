"""Writes report.html, a page to send on, for a real model's predictions. Needs the extra `report`.

The same with the command:

    streameval binary examples/breast_cancer.csv --prediction score --actual malignant --by size --html report.html
"""

from pathlib import Path

import streameval as se

rows = Path(__file__).with_name("breast_cancer.csv")
by_size = se.Sliced(se.BinaryAccumulator(thresholds=[0.1, 0.5]))
result = se.accumulate(rows, by_size, prediction="score", actual="malignant", by="size").compute()

page = Path("report.html").absolute()
page.write_text(result.to_html(title="Malignant or benign"), encoding="utf-8")
print(f"Open {page}")
