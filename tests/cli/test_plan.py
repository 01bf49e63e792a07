import pandas as pd
import pytest
from click.testing import CliRunner

from ratiorl.cli.main import main
from ratiorl.io.store.plans import load_plan, save_plan
from tests.planner.markets import long_history, market, retiree, small_plan

TERMS = "--years 2 --goal 1.2 --floor 0.85 --max-loss-chance 0.12 --rebalance quarterly"
QUICK = "--years 0.5 --mix A=1"


def run(*words):
    return CliRunner().invoke(main, ["plan", *map(str, words)], catch_exceptions=False)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    market().to_csv(folder / "prices.csv", index_label="date")
    prices = ["--prices", folder / "prices.csv"]
    result = run(*prices, *TERMS.split(), "--risk-free", "2%", "--out", folder / "out")
    assert result.exit_code == 0, result.output
    return folder / "out", prices, result.output


def test_the_command_writes_the_plan_that_the_library_makes(made):
    out, _, output = made
    assert {path.name for path in out.glob("[!.]*")} == {
        *("report.html", "plan.json", "today.csv", "outcomes.csv"),
        *("fan.csv", "frontier.csv", "allocation_map.csv"),
    }
    expected = small_plan().summary()["goal_chance"].tolist()
    assert pd.read_csv(out / "outcomes.csv")["goal_chance"].tolist() == pytest.approx(expected)
    assert output.startswith("The chance of ending with 1.2× or more in 2 years is")
    assert all(verdict in output for verdict in small_plan().verdicts())


def test_an_earlier_plan_is_not_replaced_unasked(made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plan").mkdir()
    run(*made[1], *TERMS.split(), *QUICK.split())
    assert [path.parent.name for path in tmp_path.glob("*/plan.json")] == ["plan-2"]


def test_a_saved_plan_is_followed(made, tmp_path):
    out, prices, _ = made
    position = ["--elapsed", 1, "--wealth", 1.1, "--held", 0.4]
    result = run("--follow", out / "plan.json", *position, *prices, "--out", tmp_path)
    expected = load_plan(out).follow(1, 1.1, market(), 0.4)
    assert f"Hold {expected.risky_share:.0%} in the risky portfolio" in result.stdout
    written = pd.read_csv(tmp_path / "today.csv", index_col=0)["weight"]
    assert written.to_dict() == pytest.approx(expected.table()["weight"].to_dict())
    assert "Give prices up to today" in result.stderr


def test_following_without_prices_uses_the_plans_own_and_writes_nothing(
    made, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    result = run("--follow", made[0], "--elapsed", 0, "--wealth", 1)
    assert f"Hold {small_plan().today.risky_share:.0%}" in result.stdout
    assert not result.stderr and not list(tmp_path.iterdir())


def test_the_other_objectives_and_limits_reach_the_library(made, tmp_path):
    options = "--objective utility --risk-aversion 2 --max-shortfall 0.006 --premium history"
    options += " --mix A=0.5,B=0.5 --max-loss-chance 1 --cash-rate 1%"
    assert run(*made[1], *TERMS.split(), *options.split(), "--out", tmp_path).exit_code == 0
    plan = load_plan(tmp_path)
    assert (plan.terms.risk_aversion, plan.terms.max_loss_chance) == (2, None)
    assert plan.cases[-1].plan.mean_shortfall == pytest.approx(0.006, rel=0.1)
    assert plan.assumptions.premium == plan.assumptions.fitted_premium
    assert (plan.risky_weights["C"], plan.assumptions.cash_rate) == (0, 0.01)


def test_a_saver_plans_from_a_config_and_turns_the_plan_into_orders(made, tmp_path):
    (tmp_path / "flows.csv").write_text("date,amount\n2015-06-01,-1500\n2015-09-01,250\n")
    (tmp_path / "plan.toml").write_text(
        "years = 1\ncapital = 5000\ndeposit = 300\nwithdraw = 100\nretire = 2015-09-12\n"
        'flows = "flows.csv"\nrebalance = "quarterly"\nstrategies = ["blend"]\n'
        "recurring = [{amount = 10, start = 2015-10-12}]\n"
        "[mandate.max_weight]\nA = 0.2\n"
    )
    flags = [
        "--capital",
        "10,000",
        "--goal",
        11_500,
        "--inflation",
        "3%",
        "--out",
        tmp_path / "out",
    ]
    result = run(*made[1], "--config", tmp_path / "plan.toml", *flags)
    assert "You start with 10,000, pay in 300 a month until 2015-09-12, spend 100" in result.output
    plan = load_plan(tmp_path / "out")
    flows = plan.terms.money.schedule(1, plan.edges)
    assert flows.early + flows.late == pytest.approx([900, -600, 1150, -270])
    assert plan.assumptions.inflation == 0.03 and plan.risky_weights["A"] == pytest.approx(0.2)

    (tmp_path / "held.csv").write_text("symbol,quantity\nB,5\n")
    words = [
        "orders",
        tmp_path / "out" / "plan.json",
        *made[1],
        "--holdings",
        tmp_path / "held.csv",
    ]
    words += ["--cash", 7_500, "--confirm-prices", "--out", tmp_path / "orders.csv"]
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert "is now" in result.output and "To restore the chances" in result.output
    assert len(pd.read_csv(tmp_path / "orders.csv")) > 0


def test_a_question_is_answered_in_the_first_line(made, tmp_path):
    options = "--capital 6000 --solve withdraw --chance 80% --cash-rate 2% --rebalance quarterly"
    result = run(*made[1], *options.split(), *QUICK.split(), "--out", tmp_path)
    assert result.output.startswith("The most that can be drawn, for an 80% chance of never")
    assert load_plan(tmp_path).answer.amount == pytest.approx(1000, rel=0.02)


def test_a_history_is_replayed_when_planning_and_for_a_saved_plan(made, tmp_path):
    long_history().to_csv(history := tmp_path / "long.csv", index=False)
    options = "--years 4 --capital 9000 --least-withdraw 150 --recurring 50:2016-01-01 --mix A=1"
    result = run(*made[1], *options.split(), "--history", history, "--out", tmp_path / "a")
    assert "In your history's cohorts:" in result.output and "Variable %" in result.output
    again = run("--follow", tmp_path / "a", "--history", history, "--out", tmp_path / "b")
    assert again.output.startswith("In 74 cohorts, the chance of never running out was")
    first, second = ((tmp_path / name / "cohorts.csv").read_text() for name in "ab")
    assert first == second and first.splitlines()[1].startswith("NA,1950,")


def test_the_help_is_plain_ascii():
    assert run("--help").output.isascii()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--floor 1.15", "best level that can be reached"),
        ("--max-loss-chance 5", "Write 25% as 0.25"),
        ("--premium lots", "not a valid float"),
        ("--history none.csv", "Cannot read none.csv"),
        ("--mix A,B", "SPY=0.6"),
        ("--wealth 1.1", "--wealth needs --follow"),
        ("--risk-aversion 5", "needs --objective utility"),
        ("--follow plan.json --elapsed 1 --wealth 1", "is fixed in the saved plan"),
    ],
)
def test_a_bad_request_is_explained_and_writes_nothing(made, tmp_path, options, message):
    result = run(*made[1], *TERMS.split(), *options.split(), "--out", tmp_path / "out")
    assert result.exit_code and message in result.stderr
    assert not (tmp_path / "out").exists()


def test_orders_take_a_file_of_the_price_index_and_the_rate_on_cash(made, tmp_path):
    save_plan(retiree(), tmp_path / "plan.json")
    cpi = "observation_date,CPIAUCSL\n2014-12-12,200\n2015-12-12,220\n2016-12-12,242\n"
    (tmp_path / "cpi.csv").write_text(cpi)
    words = ["orders", tmp_path / "plan.json", *made[1], "--cash", 121_000, "--elapsed", 2]
    words += ["--confirm-prices", "--withdraw", 0]
    refused = CliRunner().invoke(main, list(map(str, words)))
    assert refused.exit_code and "--cpi" in refused.stderr
    for rate, regime in [(["--risk-free", "0%"], "very low"), (["--cash-rate", "11%"], "usual")]:
        result = CliRunner().invoke(
            main, list(map(str, [*words, "--cpi", tmp_path / "cpi.csv", *rate]))
        )
        assert "or 100,0" in result.output and f"{regime} real rates" in result.output


@pytest.mark.parametrize("name", ["report.html", "cohorts.csv"])
def test_a_file_of_the_users_in_the_folder_is_refused_before_prices_are_read(tmp_path, name):
    long_history().to_csv(history := tmp_path / "long.csv", index=False)
    (tmp_path / name).write_text("mine")
    result = run("--prices", history, "--history", history, "--out", tmp_path)
    assert f"has {name}, which ratiorl did not write" in result.stderr
    assert (tmp_path / name).read_text() == "mine"
