from tests.scoring.conftest import answers, grader, numbers, numeric

__all__ = ["answers", "grader", "numbers", "numeric"]
