from tests.io.conftest import load, save, save_workbook

__all__ = ["load", "save", "save_workbook"]
