import re
import shutil
from html import unescape
from io import BytesIO

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib.figure import Figure

import ratiorl as rr
from ratiorl.backtest import charts, plots, wording
from ratiorl.io.atomic import write_folder
from ratiorl.report import backtest
from ratiorl.report.cover import cover
from ratiorl.report.tables import holdings_book
from ratiorl.report.workbook import workbook
from tests.markets import as_prices, random_market

TITLE, NAME = "<script>alert(1)</script> & Co", '=HYPERLINK("x")<i>$a^$'


@pytest.fixture(scope="module")
def result():
    strategies = {
        "neutral": rr.Neutral(),
        NAME: rr.OmegaRL(),
        "menu": rr.OmegaRL(menu=rr.Sleeves(), bags=1),
        "own": lambda prices: pd.Series({"A1": 0.4}),
    }
    mandate = rr.Mandate(groups={"<u>": rr.Group(["A1", "A2"], max_weight=0.5)})
    terms = {"max_weight": 0.4, "max_tracking_error": 0.9, "capital": 1000, "withdraw": 100}
    prices = random_market().rename(columns={"A0": "@SUM(A1)"})
    return rr.compare(prices, strategies, benchmark="A3", mandate=mandate, **terms)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    return rr.write_report(result, tmp_path_factory.mktemp("r"), title=TITLE, excel=True).parent


def page_of(result, folder):
    return rr.write_report(result, folder).read_text(encoding="utf-8")


def test_the_page_is_one_file_with_no_script_in_which_names_are_text(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert not re.findall(r"<script|<i>|<u>|(?:src|href)=\"(?!data:|#)", page)
    assert f"<h1>{TITLE}</h1>" in unescape(page) and NAME in unescape(page)
    assert re.findall(r'id="focus-(\d)" open', page) == ["1"]
    assert page.count("<svg") == page.count('role="img" aria-label=') > 10
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids)) and set(re.findall(r'href="#([^"]+)"', page)) <= set(ids)


def test_the_page_shows_each_strategys_own_figures(result, folder):
    page = (folder / "report.html").read_text(encoding="utf-8").replace("−", "-")
    shown = re.findall(r"Growth<span>.*?<b>(.*?)</b>benchmark (.*?)</dd>", page)
    growth = result.summary_text().Growth
    assert shown == [(growth[name], growth.benchmark) for name in result.runs]
    assert page.count('class="scroll"') == page.count('class="scroll" tabindex="0"') > 20
    assert "<input" not in page
    for words in ("ran out on", "Maximum tracking error", "by signal", "By group", "was learned"):
        assert words in page


def test_the_workbook_holds_every_table_with_names_as_text(result, folder):
    book = openpyxl.load_workbook(folder / "report.xlsx")
    assert book.sheetnames == [*result.tables(), "method"]
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    assert {NAME, "@SUM(A1)"} <= {cell.value for cell in cells}
    summary = pd.read_excel(folder / "report.xlsx", "summary", index_col=0, engine="calamine")
    assert summary.to_numpy() == pytest.approx(result.summary().to_numpy(), nan_ok=True)


def test_the_books_are_written_as_csv(result, folder):
    assert pd.read_csv(folder / "trades.csv").cost.sum() == pytest.approx(result.trades.cost.sum())
    assert pd.read_csv(folder / "value.csv").own.tolist() == pytest.approx(result.value.own)
    held = pd.read_csv(folder / "holdings.csv").query("strategy == 'own'")
    assert held.A1.tolist() == pytest.approx(result.holdings["own"].A1, abs=1e-8)


def test_a_large_book_keeps_its_trade_dates_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(backtest, "MOST_HOLDINGS", 100)
    result = rr.compare(random_market(), {"s": rr.EqualWeight()})
    assert "each trade date and the last" in page_of(result, tmp_path)
    dates = pd.read_csv(tmp_path / "holdings.csv", parse_dates=["date"]).date
    assert dates.tolist() == [*result.weights["s"].index, result.dates[-1]]


def test_the_mandate_sets_what_was_realised_beside_each_limit(result):
    limits, dates = result.mandate().loc["own"], len(result.weights["own"])
    assert limits.loc["max_weight"].tolist() == pytest.approx([0.4, 0.4, 0.4, dates, 1])
    assert limits.loc["<u> max_weight"].tolist() == pytest.approx([0.5, 0.4, 0.4, 0, 0])
    active = result.returns.own - result.benchmark_returns
    assert limits.realised.max_tracking_error == pytest.approx(active.std() * result.per_year**0.5)


def test_print_names_the_date_the_money_ran_out_and_the_spikes_left_out():
    prices = random_market()
    prices.iloc[1200, 0] /= 100
    result = rr.compare(prices, {"s\x1b[2J": rr.EqualWeight()}, capital=1000, withdraw=200)
    text, (date,) = repr(result), result.exhausted.values()
    assert f"ran out of money on {date:%Y-%m-%d}" in text and "Money-weighted" in text
    assert f"A0 on {prices.index[1200]:%Y-%m-%d}: spike left out" in text and "\x1b" not in text


def test_the_conventions_state_the_terms_in_force():
    terms = {"min_weight": -0.2, "max_leverage": 1.5, "band": 0.02, "refit": "never", "window": 600}
    words = rr.compare(random_market(), {"s": rr.EqualWeight()}, **terms).conventions()
    for term in ("50 bp a year on shorts", "borrowed cash", "drift of 2%", "once", "600 rows"):
        assert term in words


def test_earlier_prices_alone_is_claimed_only_where_it_is_known(result):
    table = pd.DataFrame(0.1, random_market().index, ["A0"])
    given = rr.compare(random_market(), {"w": rr.Weights(table)})
    assert "earlier prices alone" in wording.timing(result, NAME)
    assert "not been checked" in wording.timing(result, "own")
    assert "cannot rule out" in wording.timing(result, "own", passed_audit=True)
    assert "did not pass" in wording.timing(result, "own", passed_audit=False)
    assert "claim" in wording.timing(given, "w")


def test_a_ruined_strategy_is_not_judged(tmp_path):
    returns = np.random.default_rng(0).normal([0.002, 0], 0.01, (300, 2))
    returns[250:253, 1] = 0.6
    strategies = {"short": rr.FixedMix({"A0": 1, "A1": -1}), "long": rr.FixedMix({"A1": 1})}
    terms = {"min_weight": -1, "max_leverage": 2, "warmup": 0, "lag": 0, "splits": "real"}
    result = rr.compare(as_prices(returns), strategies, **terms)
    assert result.verdict().p_value.isna().all()
    assert result.summary().omega.isna().tolist() == [True, False]
    assert f"ruined on {result.ruined['short']:%Y-%m-%d}" in repr(result)
    assert "short lost everything on" in page_of(result, tmp_path)


@pytest.mark.parametrize("weights", [{"A0": 1.0}, {"A0": 0.0}])
def test_one_period_of_one_strategy_has_a_page(weights, tmp_path):
    result = rr.compare(random_market(1), {"s": lambda prices: pd.Series(weights)}, warmup=0, lag=0)
    assert "nothing to judge it against" in page_of(result, tmp_path)


def test_a_strategy_may_bear_a_name_that_the_page_uses(tmp_path):
    names = ["Gap", "benchmark", "always long"]
    strategies = dict(
        zip(names, [rr.EqualWeight(), rr.MinVariance(), rr.RiskParity()], strict=True)
    )
    prices = random_market(400).rename(columns={"A0": "cash", "A1": "Total", "A2": "strategy"})
    result = rr.compare(prices, strategies, warmup=260)
    assert "than the benchmark" in page_of(result, tmp_path)
    assert "always long's" in result.verdict_sentences()[0]


def test_every_plot_draws_on_the_axes_given_with_names_as_text(result):
    plots = {name: () for name in dir(result) if name.startswith("plot_")}
    plots |= {
        f"plot_{x}": (NAME,) for x in ("weights", "attribution", "effects", "policy", "learning")
    }
    calls = [*(plots | {"plot_rolling": ("beta",)}).items()]
    for method, arguments in [*calls, ("plot_policy", ["menu"]), ("plot_learning", ["menu"])]:
        ax = Figure().add_subplot()
        assert getattr(result, method)(*arguments, ax) is ax and ax.has_data()
        if method in ("plot_wealth", "plot_verdict"):
            ax.figure.draw_without_rendering()  # $a^$ is no formula, and would raise.
    with pytest.raises(rr.InputError, match="no such plot"):
        result.plot_policy("own")


def test_the_strategy_in_focus_and_its_benchmark_stand_out(result):
    *faint, second, first = result.plot_wealth(Figure().add_subplot(), focus="own").lines
    assert first.get_ydata().tolist() == result.wealth().own.tolist()
    assert second.get_ydata().tolist() == result.wealth().benchmark.tolist()
    assert first.get_linewidth() > second.get_linewidth() > max(x.get_linewidth() for x in faint)


def test_thinning_a_chart_loses_no_extreme():
    chart = charts.drawdown(random_market(9001, 2))
    thin = chart.thinned().table
    assert len(thin) < 700 and thin.min().equals(chart.table.min())
    assert thin.index[[0, -1]].equals(chart.table.index[[0, -1]])


def test_the_printed_result_says_what_was_not_checked_or_charged():
    prices = random_market()
    market = rr.Market(prices, volumes=prices * 0 + 1e6)
    table = pd.DataFrame(0.1, prices.index, ["A0"])
    text = repr(rr.compare(market, {"weights": rr.Weights(table), "even": rr.EqualWeight()}))
    assert "cannot be checked" in text and "No market impact" in text and "weights' Omega" in text


@pytest.mark.parametrize(("cap", "breached"), [(0.3, True), (1.0, False)])
def test_the_first_page_says_when_a_limit_was_not_met(cap, breached):
    terms = {"benchmark": "A0", "max_weight": cap, "max_tracking_error": 0.01}
    result = rr.compare(random_market(), {"s": rr.EqualWeight()}, **terms)
    story = " ".join(cover(result, result.summary(), "s", "benchmark").story)
    dates = len(result.weights["s"])
    assert (f"tracking error was not met on {dates} of {dates}" in story) == breached


@pytest.mark.parametrize("mine", [None, "holdings.csv", "returns.csv", "report.html"])
def test_a_folder_with_no_record_is_known_by_its_run_file(result, folder, tmp_path, mine):
    out = shutil.copytree(folder, tmp_path / "out", ignore=shutil.ignore_patterns(".*"))
    files = dict.fromkeys(backtest.FILES, "new")
    if mine:
        (out / mine).write_text("date,SPY\n2020-01-02,10\n")
        with pytest.raises(rr.InputError, match=f"has {mine}, which"):
            write_folder(out, files)
    else:
        write_folder(out, files)
        assert {path.name for path in out.glob("[!.]*")} == set(files)


def test_dates_that_excel_cannot_hold_are_written_as_text():
    early, late = pd.to_datetime(["1871-01-31", "1950-01-31", None]), pd.to_datetime(["1950"] * 3)
    content = workbook({"events": pd.DataFrame({"early": early, "late": late})})
    rows = list(openpyxl.load_workbook(BytesIO(content)).active.values)[1:]
    assert rows == [("1871-01-31", late[0]), ("1950-01-31", late[0]), (None, late[0])]


def test_a_cover_gives_one_verdict_and_none_after_a_failed_audit(result):
    shown = cover(result, result.summary(), NAME, "benchmark")
    assert " ".join([shown.headline, *shown.story]).count(" grew ") == 1
    failed = cover(result, result.summary(), NAME, "benchmark", passed=False)
    assert "cannot be judged" in failed.headline and "luck" not in " ".join(failed.story)


def test_a_long_short_book_shows_both_sides_with_its_gross_and_net():
    weights = np.r_[np.full(20, 0.065), -np.linspace(0.006, 0.018, 25)]
    held = pd.DataFrame({"weight": weights, "target": weights}).rename(index="A{}".format)
    book = holdings_book(held, 15).weight
    assert book.tail(5).to_dict() == pytest.approx(
        {"Long": 1.3, "Short": -0.3, "Gross": 1.6, "Net": 1, "Cash": 0}
    )
    assert book["10 other longs"] == pytest.approx(0.65) and book.index[11] == "A44"
    assert book["A44":"15 other shorts"].sum() == pytest.approx(-0.3)
    assert list(holdings_book(held[:2], 15).index) == ["A0", "A1", "Cash"]


def test_investing_a_deposit_is_not_turnover():
    def rotate(past):
        return np.eye(6)[past.index[-1].month % 6]

    terms = {"capital": 1000, "deposit": 200, "max_turnover": 0.05, "warmup": 30}
    limits = rr.compare(random_market(300), {"s": rotate}, **terms).mandate()
    assert limits.realised["s", "max_turnover"] == pytest.approx(0.05, abs=1e-4)


def test_the_chart_of_effects_states_the_scale_that_it_is_drawn_to():
    dates = pd.date_range("2020", periods=2, freq="YS")
    table = pd.DataFrame({"size": [0.01, 0.03], "value": [0, -0.02]}, dates)
    chart = plots.Ribbons("", table, 0 * table + 0.0095)
    assert "from −0.04 to +0.04" in chart.key()[0][0]
    first = chart.plot(Figure().add_subplot()).lines[0].get_ydata()
    assert first == pytest.approx([0.125, 0.375])  # A row is one unit high.


def test_a_risk_floor_that_binds_is_explained(tmp_path):
    result = rr.compare(random_market(400, seed=1), {"s": rr.Neutral(risk_floor=1)}, warmup=300)
    page = page_of(result, tmp_path)
    assert ">Risk floor</th>" in page and "The risk floor is" in page


def test_charts_drawn_by_a_second_process_make_the_same_page(result, folder, tmp_path):
    page = rr.write_report(result, tmp_path, title=TITLE, cores=2)
    assert page.read_bytes() == (folder / "report.html").read_bytes()


def test_a_count_and_a_beta_are_not_shown_as_percentages(tmp_path):
    terms = {"benchmark": "A0", "mandate": rr.Mandate(max_names=4, beta=(0, 1.5)), "warmup": 370}
    page = page_of(rr.compare(random_market(400), {"s": rr.EqualWeight()}, **terms), tmp_path)
    assert "Maximum number of holdings</th><td>4</td><td>4</td>" in page
    assert "Maximum beta</th><td>1.50</td>" in page
