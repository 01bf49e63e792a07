import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import ratiorl as rr
from ratiorl.cli.main import main
from ratiorl.rl.experiments.synthetic import problems
from tests.camdps import BEST_RATIOS


def reproduce(out, *options):
    return CliRunner().invoke(main, ["reproduce", "--out", str(out), *options])


def test_figure_1_holds_every_curve_with_its_band_and_optimum(tmp_path):
    result = reproduce(tmp_path, "--steps", "3000", "--runs", "4")
    assert result.exit_code == 0, result.output
    assert "does not give its four reward and cost pairs" in result.output
    assert (tmp_path / "figure1.png").read_bytes().startswith(b"\x89PNG")
    table = pd.read_csv(tmp_path / "figure1.csv")
    assert len(table) == 8 * 4 * 2 * 3  # problems, learners, measures, steps
    np.testing.assert_allclose(table.optimum.unique(), BEST_RATIOS, atol=1e-8)

    mdp = next(problems()).mdp
    runs = [rr.train(rr.CAAC.paper(), mdp, 3000, seed, checkpoints=3) for seed in range(4)]
    for measure, ratios in (
        ("window", [run.curve.ratio[-1] for run in runs]),
        ("exact", [rr.evaluate(mdp, run.policy).ratio for run in runs]),
    ):
        rows = table[(table.learner == "CAAC") & (table.settings == "paper") & (table.step == 3000)]
        row = rows[rows.measure == measure].iloc[0]
        band = stats.ttest_1samp(ratios, 0).confidence_interval(0.9)
        np.testing.assert_allclose([row.low, row.high], band)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--mountaincar"], "ratiorl[deep]"),
        (["--steps", "2500"], "multiple of 1,000"),
        (["--paper-network"], "needs --mountaincar"),
    ],
)
def test_it_stops_before_any_work_when_it_cannot_finish(tmp_path, monkeypatch, options, message):
    monkeypatch.setitem(sys.modules, "jax", None)
    result = reproduce(tmp_path, *options)
    assert result.exit_code != 0
    assert message in result.output
    assert not list(tmp_path.iterdir())


def test_it_keeps_its_last_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ratiorl.rl.experiments.synthetic.problems", lambda: [next(problems())])
    monkeypatch.setattr("ratiorl.rl.experiments.figures.figure1", lambda *_: b"")
    (tmp_path / "reproduction").mkdir()
    (tmp_path / "reproduction/figure1.csv").write_text("kept")
    CliRunner().invoke(main, ["reproduce", "--steps", "2000", "--runs", "2"])
    assert (tmp_path / "reproduction/figure1.csv").read_text() == "kept"
    assert len(pd.read_csv(tmp_path / "reproduction-2/figure1.csv")) == 4 * 2 * 2
