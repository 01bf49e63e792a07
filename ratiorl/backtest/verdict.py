"""Which strategies the verdict compares, and what it finds in words."""

from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from ratiorl.stats.significance import LEVEL, Measure, differences
from ratiorl.strategies.protocol import BuiltIn

BENCHMARK = "benchmark"
MEASURES = {"omega": "Omega", "sharpe": "Sharpe ratio", "information_ratio": "information ratio"}
_LEVEL_GAP = 0.0005
_TITLES = {
    "carvi": "CARVI",
    "caac": "CAAC",
    "blend": "the blend",
    "max-omega": "max-Omega",
    "max-sharpe": "max-Sharpe",
    "equal-weight": "equal weight",
    "neutral": "neutral",
    "mean-risk": "mean-risk",
    "regression": "the regression",
    "risk-parity": "risk parity",
    "min-variance": "minimum variance",
    "fixed-mix": "the fixed mix",
    "buy-and-hold": "buy-and-hold",
    BENCHMARK: "the benchmark",
}


def title(name: str, opening: bool = False) -> str:
    """A name as it reads in a sentence. Users' own names are left as they are."""
    words = _TITLES.get(name, name)
    return words[0].upper() + words[1:] if opening and name in _TITLES else words


def _possessive(name: str) -> str:
    return name + ("'" if name.endswith("s") else "'s")


def _rank(strategy: BuiltIn, baseline: BuiltIn) -> float:
    """A strategy's control comes first, then max-Omega. Neutral stands in for one with none."""
    kinds = [type(each) for each in strategy.controls().values()]
    if baseline.has_views:  # A learner's second control, after neutral.
        return 0.5 if type(baseline) in kinds else 2
    if baseline.uses_allocator:
        return 0 if not kinds or type(baseline) in kinds else 2
    if baseline in strategy.controls().values():
        return 0
    return 1 if baseline.is_yardstick else 2


def comparisons(
    strategies: Mapping[str, BuiltIn], benchmark: bool = False
) -> list[tuple[str, str]]:
    """Every strategy with the benchmark, then each learned or user strategy with each baseline.

    If the strategies are all of one kind, they are compared with one another.
    """
    baselines = [name for name, strategy in strategies.items() if strategy.baseline]
    pairs = [
        (name, baseline)
        for name, strategy in strategies.items()
        if not strategy.baseline
        for baseline in sorted(baselines, key=lambda other: _rank(strategy, strategies[other]))
    ]
    leading = [(name, BENCHMARK) for name in strategies if benchmark]
    return leading + (pairs or list(combinations(strategies, 2)))


def judge(
    measure: Measure,
    strategies: Mapping[str, BuiltIn],
    excess: pd.DataFrame,
    fixed: Mapping[str, pd.DataFrame],
    caution: np.ndarray,
    seed: int,
) -> pd.DataFrame:
    """The verdict's table. A gap must also stand with `caution` taken off each period's return.

    `excess` has a column for each strategy, all NaN if it has no such measure, then the
    benchmark's. `fixed` has each menu learner's fixed actions: all are tested, which corrects for
    showing only the best, after its control.
    """
    column = {name: k for k, name in enumerate(excess.columns)}
    pairs = comparisons(strategies, len(column) > len(strategies))
    rows = [(name, other, column[other]) for name, other in pairs]
    series = excess.to_numpy()
    unshown: list[tuple[str, str, int]] = []
    for name, actions in fixed.items():
        tests = [(name, action, series.shape[1] + k) for k, action in enumerate(actions.columns)]
        if tests:
            best = tests.pop(np.nan_to_num(measure(actions.to_numpy())).argmax())
            later = (
                place
                for place, (own, other, _) in enumerate(rows)
                if own == name and other in strategies and _rank(strategies[own], strategies[other])
            )
            rows.insert(next(later, len(rows)), best)
            series, unshown = np.c_[series, actions], unshown + tests
    columns = [(column[name], other) for name, _, other in rows + unshown]
    found = differences(measure, series, columns, seed, series - caution)
    return pd.DataFrame([row[:2] for row in rows], columns=["strategy", "baseline"]).join(found)


def measure_of(verdict: pd.DataFrame) -> str:
    """What the verdict's table compares, in words."""
    return MEASURES[verdict.columns[2].removesuffix("_diff")]


def seen_from(verdict: pd.DataFrame, name: str) -> pd.DataFrame:
    """The comparisons that involve `name`, by the other side, all as `name` less the other."""
    rows = verdict.to_numpy().tolist()
    found = {other: gaps for own, other, *gaps in rows if own == name}
    found |= {
        own: [-gap, -high, -low, p] for own, other, gap, low, high, p in rows if other == name
    }
    index = pd.Index(list(found), name="against")
    return pd.DataFrame(list(found.values()), index, verdict.columns[2:], dtype=float)


def in_words(
    verdict: pd.DataFrame, ruined: Collection[str] = (), fixed: Collection[str] = ()
) -> list[str]:
    """A sentence each: the benchmark, the first two baselines, and any other beyond luck.

    `fixed` names the baselines that are a menu's fixed actions.
    """
    sentences, measure = [], measure_of(verdict)
    judged = verdict[~verdict.strategy.isin(list(ruined)) & ~verdict.baseline.isin(list(ruined))]
    for strategy, rows in judged.groupby("strategy", sort=False):
        shown = rows[((rows.baseline != BENCHMARK).cumsum() <= 2) | (rows.p_value <= LEVEL)]
        whose = f"{_possessive(title(str(strategy), opening=True))} {measure}"
        found = shown.iloc[:, 2]
        names = [
            f"its best fixed action's ({name})" if name in fixed else _possessive(title(name))
            for name in shown.baseline
        ]
        if not np.isfinite(found).all():
            why = "never lost" if measure == "Omega" else "has none"
            sentences.append(f"{whose} cannot be compared: it, or a baseline, {why}.")
            continue
        gaps = [
            _gap_in_words(gap, name, p)
            for gap, name, p in zip(found, names, shown.p_value, strict=True)
        ]
        beyond = [name for name, p in zip(names, shown.p_value, strict=True) if p <= LEVEL]
        subject = {1: "that is", 2: "both are"}.get(len(shown), "all are")
        if shown.p_value.isna().any():
            judgement = "the history is too short to tell skill from luck"
        elif len(beyond) in (0, len(shown)):
            judgement = f"{subject} {'beyond' if beyond else 'within'} luck"
        else:
            gap = "gap to {} is" if len(beyond) == 1 else "gaps to {} are"
            judgement = f"only the {gap.format(joined(beyond))} beyond luck"
        sentences.append(f"{whose} is {joined(gaps)}; {judgement}.")
    return sentences


def _gap_in_words(gap: float, name: str, p_value: float) -> str:
    side = "above" if gap > 0 else "below"
    if abs(gap) >= _LEVEL_GAP:
        return f"{abs(gap):.3f} {side} {name}"
    return f"less than 0.001 {side} {name}" if p_value <= LEVEL else f"level with {name}"


def plainly(name: str, other: str, gap: float, p_value: float, lead: float, relative: bool) -> str:
    """One comparison, for a reader who has not heard of Omega. `lead` is the gap in growth.

    Omega weighs return against risk, unless it is `relative` to the benchmark.
    """
    ours, theirs = title(name, opening=True), title(other)
    if not np.isfinite(gap):
        return f"{ours} cannot be judged against {theirs}: one of them never lost."
    if np.isnan(p_value):
        return f"The run is too short to tell whether {title(name)} is better than {theirs}."
    luck = "by more than luck explains" if p_value <= LEVEL else "but the gap could be luck"
    how = f"{'better' if gap > 0 else 'worse'}, {luck}"
    if abs(gap) < _LEVEL_GAP and p_value > LEVEL:
        how = "no better and no worse"
    pace = "faster than" if lead > 0 else "more slowly than"
    grew = f"grew {pace if abs(lead) >= _LEVEL_GAP else 'as fast as'} {theirs}"
    basis = "Allowing for risk"
    if relative:
        basis = "On average" if other == BENCHMARK else "Relative to the benchmark"
    return f"{ours} {grew}. {basis}, it did {how}."


def joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
