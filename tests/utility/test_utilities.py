import subprocess
import sys

import numpy as np
import pytest

from ratiorl.errors import InputError
from ratiorl.utility import utilities as u

TOTALS = np.array([0.5, 1.0, 2.0])


@pytest.mark.parametrize(
    ("utility", "expected"),
    [
        (u.mean(), [0.5, 1, 2]),
        (u.square(), [0.25, 1, 4]),
        (-u.moment(3), [-0.125, -1, -8]),
        (u.at_least(1), [0, 1, 1]),
        (u.below(1), [1, 0, 0]),
        (u.at_most(1), [1, 1, 0]),
        (u.shortfall(1.5), [1, 0.5, 0]),
        (u.exponential(np.log(4)), [-0.5, -0.25, -0.0625]),
        (u.exponential(-np.log(4)), [2, 4, 16]),
        (u.exponential(0), [0.5, 1, 2]),
        (u.exponential_loss(np.log(4)), [0.5, 0.25, 0.0625]),
        (u.power(3), [-2, -0.5, -0.125]),
        (u.power(1), [-np.log(2), 0, np.log(2)]),
    ],
)
def test_each_utility_has_its_stated_form(utility, expected):
    assert utility(TOTALS) == pytest.approx(expected)
    assert utility.of_wealth()(np.log(TOTALS)) == pytest.approx(expected)


def test_power_utility_is_undefined_for_a_negative_total():
    assert np.isnan(u.power(2)(-1.0))


@pytest.mark.parametrize(
    ("make", "value"), [(u.moment, 1.5), (u.moment, 0), (u.below, np.nan), (u.power, "3")]
)
def test_a_bad_parameter_is_refused(make, value):
    with pytest.raises(InputError):
        make(value)


def test_the_utilities_are_reached_from_the_package_before_anything_else_is():
    subprocess.run([sys.executable, "-c", "import ratiorl; ratiorl.utilities.mean()"], check=True)


def test_a_label_prints_in_any_code_page():
    for utility in (u.at_least(1), u.at_most(1), u.shortfall(1), u.exponential(1), -u.mean()):
        assert utility.label.isascii()
