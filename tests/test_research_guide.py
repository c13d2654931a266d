import numpy as np
import pytest

import stsjax
from scripts.guide_figures import DOCS, run_guide


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.slow
def test_the_researchers_guide_runs_and_shows_what_it_says(tmp_path):
    found = run_guide(tmp_path, ["sampler.chains=2", "sampler.warmup=200", "sampler.draws=200"])
    assert {path.name for path in tmp_path.glob("*.png")} == {
        path.name for path in (DOCS / "figures").iterdir()
    }
    assert found["summary"]["r_hat"].max() < 1.02
    assert found["losses"]["ordinal"].mean() < found["losses"]["gaussian"].mean() < 3
    assert np.ptp(found["scores"]) > 0.01
    predicted = found["predicted"]
    assert 0.85 < predicted["label"].is_between(predicted["lower"], predicted["upper"]).mean() < 0.97
    assert found["errors"]["model"][0] == "custom ++model.function._target_=mine.crossed"
    assert "mine.student" in (tmp_path / "runs/mine/tables/summary-sts-main.tex").read_text(encoding="utf-8")
    assert stsjax.load_run(tmp_path / "runs/kinds").tables["differences"]["rival"].n_unique() == 3
