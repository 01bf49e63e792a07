import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ratiorl as rr
from ratiorl.rl import rules
from ratiorl.rl.agents import Task
from ratiorl.rl.schedules import SCHEDULE, Decay, as_record


def start(learner):
    return learner.start(Task(2, 2, 0, steps=10), np.random.default_rng(0))


def test_two_carvi_steps_match_algorithm_1_worked_by_hand():
    agent = start(rr.CARVI(0.5, 0.1, epsilon=0, scale_free=False, reference_state=0))
    agent.respond(0, 1, 4.0, 2.0, 1, 0.5)  # δ = 4, and V(s_ref) was 0
    assert agent.respond(1, 0, 3.0, 1.0, 0, 0.5) == 1  # δ = 3 + 2 − 2, and ρ moves by 0.1 · 2
    agent.respond(0, 0, 1.0, 5.0, 1, 0.5)  # δ = 1 − 0.2 · 5 + 1.5 − 2
    np.testing.assert_allclose(agent.q, [[-0.25, 2], [1.5, 0]])
    assert agent.estimate() == pytest.approx(0.4)


def test_a_caac_step_matches_algorithm_2_worked_by_hand():
    agent = start(rr.CAAC(0.1, 0.5, 0.25, scale_free=False))
    agent.respond(0, -1, 0.0, 0.0, 0, 0.5)
    agent.respond(0, 0, 4.0, 2.0, 1, 0.5)  # sets μr = 4 and μc = 2
    agent.respond(1, 1, 8.0, 1.0, 0, 0.5)  # δr = 4, δc = −1, ψ = 2 · (4/4 + 1/2) = 3
    np.testing.assert_allclose(agent.critic, [[0, 0], [2, -0.5]])
    np.testing.assert_allclose(agent.theta, [[0, 0], [-0.15, 0.15]])
    assert agent.estimate() == pytest.approx(5 / 1.75)


@pytest.mark.parametrize("power", [0.6, 0.75, 1.0])
def test_a_decay_follows_its_formula(power):
    record = np.array(as_record(Decay(0.5, 10, power), 0), SCHEDULE)
    assert rules.rate(record, 150) == pytest.approx(0.5 / 16**power)


def test_editing_a_rule_recompiles_the_loops_that_call_it(tmp_path):
    shutil.copytree(Path(rules.__file__).parent, tmp_path / "ratiorl/rl")
    (tmp_path / "ratiorl/__init__.py").touch()
    shutil.copy(Path(rules.__file__).parents[1] / "compiled.py", tmp_path / "ratiorl")
    (tmp_path / "loop.py").write_text(
        "from ratiorl.compiled import kernel\n"
        "from ratiorl.rl.rules import carvi_ratio\n"
        "print(kernel(lambda: carvi_ratio(5, 1, 2))())"
    )

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", tmp_path / "loop.py"]
        return int(subprocess.check_output(command, env=environment))

    assert run() == 7
    copy = tmp_path / "ratiorl/rl/rules.py"
    edited = copy.read_bytes().replace(b"return ratio + step *", b"return ratio - 1 * step *")
    copy.write_bytes(edited)
    assert run() == 3
