import numpy as np
import pytest

from scripts.guide_figures import DOCS, run_guide


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.slow
def test_the_researchers_guide_runs_and_shows_what_it_says(tmp_path):
    found = run_guide(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in (DOCS / "figures").iterdir()}
    assert found["summary"]["r_hat"].max() < 1.02
    assert found["losses"]["ordinal"].mean() < found["losses"]["gaussian"].mean() < 3
    assert np.ptp(found["scores"]) > 0.01
    assert float(found["penalty"].mean()) == pytest.approx(1.5, abs=2.5 * float(found["penalty"].std()))
    assert found["penalty"].std() < 1
