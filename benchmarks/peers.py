"""skfolio's max-Omega and max-Sharpe. Run as a script, it walks both through the sample."""

from skfolio import RiskMeasure
from skfolio.datasets import load_sp500_dataset
from skfolio.optimization import MeanRisk, ObjectiveFunction


def optimiser(ratio: str, **limits: object) -> MeanRisk:
    omega = {"risk_measure": RiskMeasure.FIRST_LOWER_PARTIAL_MOMENT, "min_acceptable_return": 0}
    risk = omega if ratio == "Omega" else {}
    return MeanRisk(objective_function=ObjectiveFunction.MAXIMIZE_RATIO, **risk, **limits)


if __name__ == "__main__":
    # The default backtest's span, 1994 to 2022, with no ledger, statistics or report.
    returns = load_sp500_dataset().pct_change()
    for name in ("Omega", "Sharpe"):
        for row in range(1012, len(returns), 21):
            optimiser(name).fit(returns.iloc[row - 756 : row])
