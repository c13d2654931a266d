import csv

import polars as pl

from stsjax.io.frames import as_csv, read_frame


def test_names_are_no_formulas_on_disk_and_come_back_as_they_were(tmp_path):
    names = ["=1+1", "'=quoted", "@home", "'plain", "-0.5", None]
    (tmp_path / "metrics.csv").write_bytes(as_csv(pl.DataFrame({"+domain": names, "value": -1.5})))
    header, *rows = csv.reader((tmp_path / "metrics.csv").read_text().splitlines())
    assert header == ["'+domain", "value"]
    assert [row[0] for row in rows] == ["'=1+1", "''=quoted", "'@home", "'plain", "-0.5", ""]
    assert read_frame(tmp_path / "metrics.csv").to_dict(as_series=False) == {
        "+domain": names,
        "value": ["-1.5"] * 6,
    }


def test_a_table_without_rows_or_names_comes_back(tmp_path):
    for names in [], [None]:
        frame = pl.DataFrame({"model": names, "part": names}, schema={"model": pl.String, "part": pl.String})
        (tmp_path / "empty.csv").write_bytes(as_csv(frame))
        assert read_frame(tmp_path / "empty.csv").equals(frame)
