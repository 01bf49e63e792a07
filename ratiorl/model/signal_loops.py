"""The compiled loop that turns running tables into each asset's standard scores."""

import numpy as np

from ratiorl.core.compiled import compiled

_WILDEST_SCORE = 3.0


@compiled(error_model="numpy")
def fill_scores(
    tables: tuple[np.ndarray, ...],
    scored: np.ndarray,
    rows: np.ndarray,
    year_starts: np.ndarray,
    windows: np.ndarray,
    horizons: int,
    out: np.ndarray,
) -> None:
    """Write the built-in signals into `out` [row, signal, asset], and standardise every signal.

    `windows` [row, window, 2] are the bounds of the horizons, and then of past years' seasons.
    """
    moves, seen, own_risk, level, volatility = tables
    assets = out.shape[2]
    for n in range(len(rows)):
        t, values = rows[n], out[n]
        season, high, risk = values[horizons], values[horizons + 1], values[horizons + 2]
        for i in range(assets):
            season[i], high[i] = 0, level[t, i]
            risk[i] = max(windows[n, horizons, 1] - windows[n, horizons, 0], 1)
        for k in range(windows.shape[1]):
            first, last = windows[n, k, 0], windows[n, k, 1]
            for i in range(assets):
                move = (moves[last, i] - moves[first, i]) / own_risk[t, i]
                if k < horizons:
                    values[k, i] = move
                else:
                    season[i] += move
                    risk[i] += seen[last, i] - seen[first, i]  # for now, the count of its rows
        for earlier in range(year_starts[t], t):
            for i in range(assets):
                high[i] = max(high[i], level[earlier, i])
        for i in range(assets):
            season[i] /= np.sqrt(risk[i])
            high[i] = (level[t, i] - high[i]) / volatility[t, i]
            risk[i] = np.log(volatility[t, i])

        for k in range(len(values)):
            count, total, squares = 1e-30, 0.0, 0.0
            for i in range(assets):
                if scored[t, i]:
                    count, total = count + 1, total + values[k, i]
            for i in range(assets):
                values[k, i] = values[k, i] - total / count if scored[t, i] else 0.0
                squares += values[k, i] ** 2
            scale = np.sqrt(count / squares) if squares > 1e-14 * count else 0.0
            for i in range(assets):
                values[k, i] = min(max(values[k, i] * scale, -_WILDEST_SCORE), _WILDEST_SCORE)
