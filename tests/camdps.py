"""CAMDPs and reference answers that several test files share."""

import itertools

import numpy as np

import ratiorl as rr

# The optima of the eight problems of Figure 1, in order.
BEST_RATIOS = (
    *(22.76323351, 21.93522484, 0.23883502, 15.31972233),
    *(225.66683971, 142.29172111, 0.10327045, 69.7502693),
)


def random_camdp(seed, n_states=4, n_actions=3):
    """Every policy is ergodic, and rewards and costs are positive, as the paper assumes."""
    rng = np.random.default_rng(seed)
    transition = rng.dirichlet(np.ones(n_states), (n_states, n_actions))
    return rr.CAMDP(transition, *rng.uniform(0.2, 2, (2, n_states, n_actions)))


def holding_camdp(seed, n_regimes=4, n_actions=5, stay=0.7):
    """A market in outline: sticky regimes, nearly equal actions, and a fee for switching."""
    rng = np.random.default_rng(seed)
    regimes = stay * np.eye(n_regimes) + (1 - stay) * rng.dirichlet(np.ones(n_regimes), n_regimes)
    cost = rng.uniform(0.04, 0.1, (n_regimes, 1, 1)) * rng.uniform(0.95, 1.05, n_actions)
    reward = 1.15 * cost + rng.normal(0, 0.003, (n_regimes, 1, 1))
    reward = reward + rng.normal(0, 0.0004, reward.shape)
    fees = 0.00015 * (1 - np.eye(n_actions))
    transition = np.einsum("gk,h,ab->ghakb", regimes, np.ones(n_actions), np.eye(n_actions))
    n_states = n_regimes * n_actions
    return rr.CAMDP(
        transition.reshape(n_states, n_actions, n_states),
        (reward - fees).reshape(n_states, n_actions),
        (cost + fees).reshape(n_states, n_actions),
    )


def deterministic_policies(mdp):
    for actions in itertools.product(range(mdp.n_actions), repeat=mdp.n_states):
        yield np.eye(mdp.n_actions)[list(actions)]


def chain(mdp, policy):
    return np.einsum("sa,sat->st", policy, mdp.transition)


def limit(mdp, policy):
    """The long-run distribution from each state, by squaring the lazy chain."""
    matrix = (chain(mdp, policy) + np.eye(mdp.n_states)) / 2
    for _ in range(40):
        matrix = matrix @ matrix
        matrix /= matrix.sum(axis=1, keepdims=True)
    return matrix


def long_run_means(mdp, policy):
    """Mean reward and mean cost from each state."""
    payoffs = np.array([(policy * mdp.reward).sum(axis=1), (policy * mdp.cost).sum(axis=1)])
    return payoffs @ limit(mdp, policy).T


def share_of_optimum(mdp, policy):
    return rr.evaluate(mdp, policy).ratio / rr.solve(mdp).ratio
