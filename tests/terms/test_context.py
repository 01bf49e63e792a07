import pytest

import ratiorl as rr
from tests.markets import omega, random_market


@pytest.mark.parametrize("name", ["threshold", "risk_free"])
@pytest.mark.parametrize("rate", [-0.3, -0.2, 1.0])
def test_a_rate_out_of_range_is_refused_at_once_and_by_name(name, rate):
    with pytest.raises(rr.InputError, match=f"{name} must be a number from -0.2 to 0.99"):
        rr.Context(**{name: rate})


def test_the_threshold_stated_is_the_one_used():
    equal = {"equal": rr.EqualWeight()}
    result = rr.compare(random_market(), equal, threshold=-0.1, min_exposure=0.5)
    assert result.summary().omega["equal"] == pytest.approx(omega(result.returns.to_numpy()))
    assert "a threshold of 0% a year" in result.conventions()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: rr.Blend("grid"),
        lambda: rr.Sleeves(3),
        lambda: rr.Regimes(None),
        lambda: rr.Group(3),
        lambda: rr.EqualWeight().fit(random_market(), {"fee_bps": 3}),
    ],
)
def test_a_setting_of_the_wrong_type_is_an_input_error(mistake):
    with pytest.raises(rr.InputError):
        mistake()
