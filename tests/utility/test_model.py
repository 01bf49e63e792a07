import numpy as np
import pytest

from ratiorl.errors import InputError
from ratiorl.utility import UtilityMDP, solve_utility

SURE = [[[(1, 0, 0)]]]


@pytest.mark.parametrize("reward_shape", [(4, 3), (4, 3, 4)])
def test_arrays_give_the_value_of_ordinary_dynamic_programming(reward_shape):
    random = np.random.default_rng(0)
    transitions, rewards = random.dirichlet(np.ones(4), (4, 3)), random.normal(size=reward_shape)
    values = np.zeros(4)
    for _ in range(3):
        values = (transitions * (np.atleast_3d(rewards) + 0.9 * values)).sum(axis=2).max(axis=1)
    mdp = UtilityMDP.from_arrays(transitions, rewards, [0.5, 0, 0.5, 0], 0.9, horizon=3)
    assert solve_utility(mdp, lambda b: b).value == pytest.approx(values[[0, 2]].mean())


def test_an_outcome_that_cannot_happen_is_ignored():
    mdp = UtilityMDP([[[(1, 0, 2), (0, 0, -5)]]], horizon=1)
    assert solve_utility(mdp, np.log).value == np.log(2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"outcomes": []}, "empty"),
        ({"outcomes": 3}, "must list"),
        ({"outcomes": [[]]}, "State 0 has no action"),
        ({"outcomes": [[[]]]}, r"outcomes\[0\]\[0\] must list"),
        ({"outcomes": [[[(0.5, 0, 1)]]]}, "These sum to 0.5"),
        ({"outcomes": [[[(1.5, 0, 1), (-0.5, 0, 1)]]]}, "at least 0"),
        ({"outcomes": [[[(1, 1, 0)]]]}, "next state"),
        ({"outcomes": [[[(1, 0, np.inf)]]]}, "finite"),
        ({"start": 1}, "start must be"),
        ({"start": [0.5]}, "sum to 1"),
        ({"discount": 1.1}, "discount"),
        ({"horizon": 2.5}, "horizon"),
        ({"horizon": None}, "needs a discount below 1"),
    ],
)
def test_a_bad_model_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        UtilityMDP(**{"outcomes": SURE, "horizon": 2, **arguments})


def test_arrays_of_the_wrong_shape_are_explained():
    with pytest.raises(InputError, match="transitions must have shape"):
        UtilityMDP.from_arrays(np.eye(2), np.zeros(2), horizon=1)
    with pytest.raises(InputError, match="rewards must have shape"):
        UtilityMDP.from_arrays(np.full((2, 1, 2), 0.5), np.zeros(2), horizon=1)
