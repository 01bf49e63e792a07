"""skfolio's max-Omega and max-Sharpe. Run as a script, it walks both through the sample."""

from skfolio import RiskMeasure
from skfolio.datasets import load_sp500_dataset
from skfolio.model_selection import WalkForward, cross_val_predict
from skfolio.optimization import MeanRisk, ObjectiveFunction


def optimiser(ratio: str, **limits: object) -> MeanRisk:
    omega = {"risk_measure": RiskMeasure.FIRST_LOWER_PARTIAL_MOMENT, "min_acceptable_return": 0}
    risk = omega if ratio == "Omega" else {}
    return MeanRisk(objective_function=ObjectiveFunction.MAXIMIZE_RATIO, **risk, **limits)


if __name__ == "__main__":
    # The default backtest's span: 1994 to 2022, on windows of 756 returns.
    returns = load_sp500_dataset().pct_change().iloc[1012 - 756 :]
    for name in ("Omega", "Sharpe"):
        walk = cross_val_predict(optimiser(name), returns, cv=WalkForward(21, 756))
        print(name, walk.annualized_sharpe_ratio)
