"""Every public name explains itself, and the API page says the same."""

import doctest
import inspect
import re

import pytest

import ratiorl as rr
from docs.make_api import PAGE, page, parameters, public_names
from tests.markets import random_market

NAMES = public_names()


def test_the_api_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "Run python docs/make_api.py"


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name_gives_its_parameters_and_an_example(name):
    words, _, example = (inspect.getdoc(NAMES[name]) or "").partition("Example:")
    missing = [x.name for x in parameters(NAMES[name]) if not re.search(rf"\b{x.name}\b", words)]
    assert not missing
    assert words and (">>>" in example or "." in name)  # A module has one example for all.


@pytest.mark.manual
@pytest.mark.parametrize("name", rr.__all__)
def test_a_docstrings_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(NAMES[name]), {"rr": rr}, name, "", 0)
    for example in test.examples:  # Output is checked where the example shows some.
        example.want = example.want or "..."
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert test.examples and not doctest.DocTestRunner(optionflags=flags).run(test).failed


@pytest.mark.parametrize("option", ["fee_bps", "lag", "rebalance", "start", "risk_free", "mandate"])
def test_an_error_names_a_table_and_does_not_print_it(option):
    prices = random_market()
    with pytest.raises(rr.InputError) as refusal:
        rr.compare(prices, **{option: prices})
    assert len(str(refusal.value)) < 200 and "\n" not in str(refusal.value)
