import subprocess
import sys
from dataclasses import fields

import click
import pytest
from click.testing import CliRunner

from ratiorl import InputError
from ratiorl.cli.inputs import market_options, one_word_each
from ratiorl.cli.main import main
from ratiorl.io.source import Source


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("Date;=1+1\n17.01.2024;50,5\n16.01.2024;101\n12.01.2024;100\n")
    (tmp_path / "b.csv").write_text("Date,Adj Close\n2024-01-16,7\n")


def test_prices_prints_the_table_alone_and_warns_beside_it():
    result = CliRunner().invoke(main, ["prices", "a.csv", "b.csv"])
    assert result.stdout == "date,'=1+1,B\n2024-01-12,100,\n2024-01-16,101,7\n2024-01-17,50.5,\n"
    assert "=1+1 on 2024-01-17: possible unadjusted split" in result.stderr


def test_end_is_inclusive():
    result = CliRunner().invoke(main, ["prices", "a.csv", "--end", "2024-01-16"])
    assert result.stdout.splitlines()[-1] == "2024-01-16,101"


@pytest.mark.parametrize(
    "words",
    [
        "--prices a.csv b.csv --risk-free 3%",
        "--prices=a.csv b.csv --risk-free=3%",
        "--prices=a.csv --risk-free 3% --prices b.csv",
    ],
)
def test_the_options_fill_a_source(words):
    @click.command()
    @market_options
    def command(**options):
        return options

    options = command(one_word_each(command, words.split()), standalone_mode=False)
    assert set(options) == {each.name for each in fields(Source)}
    given = {name: value for name, value in options.items() if value}
    assert given == {"prices": ("a.csv", "b.csv"), "risk_free": "3%"}
    assert Source(**options).load().risk_free.rate == 0.03


def test_the_sample_is_the_default_and_says_what_it_is():
    market = Source().load()
    assert market.prices.shape == (8313, 20)
    assert "survivors only" in market.notes[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tickers": ("a.csv",)}, "Use --prices"),
        ({"tickers": ("SPY",), "prices": "a.csv"}, "not both"),
        ({"prices": "a.csv", "currency": "EUR"}, "--currency"),
        ({"returns": "percent"}, "--returns"),
        ({"end": "01/02/2020"}, "--end must be a date"),
        ({"end": "1980-01-01"}, "before the first price"),
        ({"risk_free": "3"}, "0.03 for 3%"),
        ({"risk_free": "tbills"}, "no file named tbills"),
    ],
)
def test_settings_that_cannot_be_used_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Source(**settings).load()


def test_reading_a_csv_loads_no_slow_library():
    script = (
        "import sys; from ratiorl.io.source import Source; Source(prices='a.csv').load();"
        "print(*{'yfinance', 'scipy', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""
