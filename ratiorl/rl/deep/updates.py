"""Deep CARVI's gradient steps. The only module that imports JAX."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from ratiorl.rl.deep.network import q_values
from ratiorl.rl.rules import carvi_ratio, carvi_td_error

ADAM = optax.scale_by_adam()


class Parameters(NamedTuple):
    layers: Any
    target: Any
    adam: Any
    ratio: Any


class StepSizes(NamedTuple):
    """Passed as values, not closed over, so that one compilation serves every run of a shape."""

    step: float
    ratio_step: float
    target_step: float
    reference: Any


@jax.jit
def start(layers: Any, ratio: Any) -> Parameters:
    return Parameters(layers, layers, ADAM.init(layers), ratio.astype(jnp.float32))


@jax.jit
def update(parameters: Parameters, batches: Any, settings: StepSizes) -> Parameters:
    """One step of Algorithm 1 for each batch of (input, action, reward, cost, next input).

    Rewards and costs come scaled to a mean size of 1. Q is measured in units of 1 + |ρ|, so that
    it keeps its size while ρ grows.
    """

    def step(now: Parameters, batch: Any) -> tuple[Parameters, None]:
        inputs, actions, rewards, costs, next_inputs = batch
        unit = 1 + jnp.abs(now.ratio)
        # The network picks the next action and the target values it (double Q-learning).
        ahead = jnp.concatenate([next_inputs, settings.reference[None]])
        values = _pick(q_values(now.target, ahead), q_values(now.layers, ahead).argmax(axis=1))
        next_values, reference_value = values[:-1], values[-1]

        def loss(layers: Any) -> Any:
            q = _pick(q_values(layers, inputs), actions)
            errors = carvi_td_error(
                rewards / unit, costs / unit, now.ratio, next_values, reference_value, q
            )
            return jnp.mean(errors**2)

        direction, adam = ADAM.update(jax.grad(loss)(now.layers), now.adam)
        layers = jax.tree.map(lambda old, d: old - settings.step * d, now.layers, direction)
        target = optax.incremental_update(layers, now.target, settings.target_step)
        ratio = carvi_ratio(now.ratio, settings.ratio_step * unit, reference_value)
        return Parameters(layers, target, adam, ratio), None

    return jax.lax.scan(step, parameters, batches)[0]


def _pick(q: Any, actions: Any) -> Any:
    return jnp.sum(q * jax.nn.one_hot(actions, q.shape[1], dtype=q.dtype), axis=1)
