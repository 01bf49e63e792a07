import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.backtest.line_up import build
from ratiorl.io.config import as_config
from ratiorl.io.store.envelope import stored_json
from ratiorl.io.store.runs import changes_since, read_settings, run_json
from ratiorl.strategies.catalogue import STRATEGIES
from tests.markets import random_market

STORED = Path(__file__).with_name("stored")
PRICES = random_market(900)


@pytest.mark.parametrize("name", [n for n in STRATEGIES if n != "carvi-deep" or find_spec("jax")])
def test_every_strategy_loads_to_identical_weights(name, tmp_path):
    settings = {"fixed-mix": {"weights": {"A0": 0.6, "A1": 0.4}}, "carvi-deep": {"steps": 1200}}
    context = rr.Context(
        risk_free=rr.RiskFree.from_yields(pd.Series(0.02, PRICES.index)),
        mandate=rr.Mandate({"A2": 0.05}, groups={"type": rr.Group(["A0", "A1"], 0, 0.5)}),
        min_exposure=0.5,
    )
    fitted = build(name, settings.get(name, {})).fit(PRICES[:800], context)
    rr.save(fitted, tmp_path / "policy.json")
    loaded = rr.load(tmp_path / "policy.json")
    assert (loaded.strategy, loaded.context) == (fitted.strategy, fitted.context)
    for held in (None, pd.Series({"A3": 0.7})):
        assert loaded.weights(PRICES.iloc[:, ::-1], held).equals(fitted.weights(PRICES, held))


def test_version_1_files_still_open(monkeypatch):
    monkeypatch.setattr("ratiorl.optimise.risk_model.SHRINKAGE", 0.2)  # as their sleeves then had
    expected = json.loads((STORED / "policy_v1_weights.json").read_text())
    for name, weights in expected.items():
        found = rr.load(STORED / f"policy_v1_{name}.json").weights(rr.sample_prices())
        np.testing.assert_allclose(found, weights, atol=1e-6)
    config = as_config(read_settings(STORED / "run_v1.json"), "run")
    assert (config.fee_bps, config.end, config.strategies) == (5, "1996-12-31", ("carvi", "blend"))


def test_version_2_files_still_open(monkeypatch):
    signals = {"score": PRICES.diff(20), "level": PRICES.A0.diff(60)}
    market = rr.Market(PRICES, signals, spreads=0.001)
    monkeypatch.setattr(rr.Context, "tracks", False)  # They did not start from the benchmark.
    for name, weights in json.loads((STORED / "policy_v2_weights.json").read_text()).items():
        shrinkage = 0.2 if name == "menu" else 0.15  # as its sleeves then had
        monkeypatch.setattr("ratiorl.optimise.risk_model.SHRINKAGE", shrinkage)
        found = rr.load(STORED / f"policy_v2_{name}.json").weights(market)
        np.testing.assert_allclose(found, weights, atol=1e-5)
    config = as_config(read_settings(STORED / "run_v2.json"), "run")
    assert (config.benchmark, config.min_weight, config.end) == ("KO", -0.1, "1996-12-31")


def test_version_3_files_still_open():
    signals = {"score": PRICES.diff(20), "level": PRICES.A0.diff(60)}
    fitted = rr.load(STORED / "policy_v3_assets.json")
    found = fitted.weights(
        rr.Market(PRICES, signals, spreads=0.001), pd.Series(0.15, PRICES.columns)
    )
    np.testing.assert_allclose(found, [0.10048, 0.216788, 0.15, 0.15, 0.15, 0.14845], atol=1e-5)
    assert fitted.strategy == rr.OmegaRL(rr.CAAC()) and len(fitted.explain().lifetimes) == 8


@pytest.mark.parametrize("name", ["assets", "menu"])
def test_version_2_learners_open_as_what_they_were_whatever_their_idle_settings(name, tmp_path):
    file = json.loads((STORED / f"policy_v2_{name}.json").read_text())
    file["strategy"]["learner"] = {"type": "CARVI", "epsilon": 0.1, "reference_state": 0}
    body = {k: v for k, v in file.items() if k not in ("format", "version", "checksum")}
    (path := tmp_path / "policy.json").write_bytes(stored_json("policy", 2, body))
    strategy = rr.load(path).strategy
    if name == "assets":
        assert strategy == rr.Regression()
    else:
        assert strategy.learner == rr.CARVI(reference_state=0)
    rr.save(rr.load(path), path)
    assert rr.load(path).strategy == strategy


def repeated(folder, version, **config):
    file = json.loads((STORED / f"run_v{version}.json").read_text())
    file["config"] |= config
    (path := folder / "run.json").write_text(json.dumps(file))
    return as_config(read_settings(path), "run").build_strategies()


def test_a_version_2_run_is_repeated_with_nothing_that_looks_ahead(tmp_path):
    assert repeated(tmp_path, 2) == {"carvi": rr.Regression(), "neutral": rr.Neutral(patient=False)}


def test_a_version_2_runs_settings_are_kept_but_for_those_now_refused(tmp_path):
    settings = {
        "caac": {"learner": {"bound": 3}, "steps": 50, "leave_out": ["season"], "bags": 2},
        "idle": {"strategy": "carvi", "steps": 0, "risk_floor": 0.3, "shrink": False},
        "timer": {"strategy": "carvi", "menu": {}, "learner": {"epsilon": 0, "step": 0.1}},
        "bold": {"strategy": "neutral", "risk_floor": 1},
    }
    assert repeated(tmp_path, 2, strategies=list(settings), settings=settings) == {
        "caac": rr.Regression(bags=2, leave_out=["season"]),
        "idle": rr.Neutral(0.3, patient=False),
        "timer": rr.OmegaRL(rr.CARVI(step=0.1), menu=rr.Sleeves()),
        "bold": rr.Neutral(1, patient=False),
    }


def test_a_version_3_run_is_repeated_with_the_learner_that_looks_ahead(tmp_path):
    expected = {"carvi": rr.OmegaRL(), "neutral": rr.Neutral(), "regression": rr.Regression()}
    assert repeated(tmp_path, 3) == expected


def test_a_repeated_version_2_run_says_so_and_is_repeated_alike_from_its_new_file(tmp_path):
    config = as_config(read_settings(STORED / "run_v2.json"), "run")
    result = rr.compare(PRICES, config.build_strategies(), warmup=850)
    notes = changes_since(STORED / "run_v2.json", result)
    assert any(note.endswith("repeated as the regression: carvi.") for note in notes)
    (path := tmp_path / "run.json").write_bytes(run_json(result, config))
    assert json.loads(path.read_text())["version"] == 3 and not changes_since(path, result)
    assert as_config(read_settings(path), "run").build_strategies() == config.build_strategies()


def test_a_version_1_run_is_repeated_with_the_menu_learner_that_it_had():
    strategies = as_config(read_settings(STORED / "run_v1.json"), "run").build_strategies()
    assert strategies["carvi"].menu == rr.Sleeves() == strategies["blend"].menu


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"fee_bps": 10.0', '"fee_bps": 11.0'), "changed since"),
        (lambda text: text.replace('"EqualWeight"', '"os.system"'), "damaged"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "Upgrade"),
        (lambda text: "{}", "not a saved policy"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(damage, message, tmp_path):
    rr.save(rr.EqualWeight().fit(PRICES), path := tmp_path / "policy.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(rr.InputError, match=message):
        rr.load(path)


def test_reformatting_a_file_does_not_damage_it(tmp_path):
    rr.save(fitted := rr.OmegaRL().fit(PRICES), path := tmp_path / "policy.json")
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    assert rr.load(path).weights(PRICES).equals(fitted.weights(PRICES))


def test_a_users_function_cannot_be_saved(tmp_path):
    fitted = rr.OmegaRL(regimes=rr.Regimes([lambda past: past.A0])).fit(PRICES)
    with pytest.raises(rr.InputError, match="your own code"):
        rr.save(fitted, tmp_path / "policy.json")
    assert not list(tmp_path.iterdir())


def test_the_papers_settings_can_be_saved(tmp_path):
    strategy = rr.OmegaRL(rr.CAAC.paper(), menu=rr.Sleeves(), steps=2000)
    rr.save(fitted := strategy.fit(PRICES), path := tmp_path / "policy.json")
    assert rr.load(path).weights(PRICES).equals(fitted.weights(PRICES))
