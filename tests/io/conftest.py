import datetime

import pytest
import xlsxwriter

from stsjax.sheets.files import read_table


@pytest.fixture
def save(tmp_path):
    """Save text as a file, with its line ends as given."""

    def save(text, name="in.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def load(save):
    return lambda *args: read_table(save(*args))


@pytest.fixture
def save_workbook(tmp_path):
    """Save each list of rows as a sheet. Strings are text, whatever they look like."""

    def save_workbook(**sheets):
        path = tmp_path / "in.xlsx"
        with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
            day = book.add_format({"num_format": "yyyy-mm-dd"})
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for r, row in enumerate(rows):
                    for c, value in enumerate(row):
                        sheet.write(r, c, value, day if isinstance(value, datetime.date) else None)
        return path

    return save_workbook
