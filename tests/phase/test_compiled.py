"""Under `jax.jit` and `lax.scan`, constants are read as usual and bad arguments give NaN."""

import numpy as np
import pytest

import qlearn
from qlearn import Oracle, phase

jax = pytest.importorskip("jax")
pytestmark = pytest.mark.filterwarnings("ignore:Explicitly requested dtype")

QUICKLY = {"xla_backend_optimization_level": 0}

#: Functions of a traced φ and of a constant that they close over.
CLOSING_OVER = {
    "success": (lambda phi, p: phase.success([[phi, 0.5]], p), [0.15, 0.35]),
    "ratios": (lambda p, phases: phase.ratios(phases, p).sigma, [[1.0, 2.0], [0.5, -1.0]]),
    "one step": (lambda phi, p: phase.sigma(phi, p) + phase.rho(phi, p), [0.15, 0.35]),
    "derivatives": (
        lambda phi, p: phase.rho_derivative(phi, p) + phase.gradient(phase.sigma)(phi, p),
        0.35,
    ),
    "ranges": (lambda phi, p: phi * phase.least_sigma(p) + phase.monotone_range(p)[0], 0.15),
    "rules": (lambda d, p: phase.select(p, d) + phase.PhaseRule((1, 1, 0, 1))(p, d), 0.35),
    "exact schedule": (lambda p, guess: phase.success(phase.exact_schedule(guess), p), 0.15),
    "fixed point": (lambda p, least: phase.success(phase.fixed_point_schedule(2, least), p), 0.15),
    "a circuit's law": (lambda phi, law: phase.qnode(law, 1)(phi), [0.25, 0.75]),
    "a device's ratio": (
        lambda phi, law: phase.circuit_rho(phi, law, device="lightning.qubit"),
        [0.25, 0.75],
    ),
    "no traced gate": (
        lambda x, law: x * phase.circuit_sigma(-1.0, law, device="lightning.qubit"),
        [0.25, 0.75],
    ),
    "an oracle": (lambda phi, p: phase.circuit_success([[phi, 0.5]], Oracle.bernoulli(p)), 0.15),
    "a schedule": (
        lambda p, phases: phase.circuit_success(
            phases, Oracle.bernoulli(p), device="lightning.qubit"
        ),
        [[1.0, 2.0]],
    ),
}


@pytest.mark.parametrize("case", CLOSING_OVER)
def test_compiled_code_may_close_over_a_constant(case):
    function, numbers = CLOSING_OVER[case]
    constant, points = jax.numpy.array(numbers), np.array([0.3, 0.6])

    def scanned(points):
        return jax.lax.scan(lambda _, point: (None, function(point, constant)), None, points)[1]

    expected = [function(point, np.array(numbers)) for point in points]
    found = jax.jit(scanned, compiler_options=QUICKLY)(points)
    assert np.array(found) == pytest.approx(np.array(expected), abs=1e-5)


def test_compiled_code_checks_a_constant_and_may_close_over_a_gradients_argument():
    def compiled(p):
        return jax.jit(lambda phi: phase.sigma(phi, p))(-0.7)

    assert jax.grad(compiled)(0.3) == pytest.approx(phase.sigma_derivative(-0.7, 0.3, 0, 1), 1e-5)
    with pytest.raises(qlearn.InputError, match="p must be a number between 0 and 1"):
        compiled(jax.numpy.array([0.3, 1.5]))


@pytest.mark.parametrize(
    ("function", "valid", "invalid"),
    [
        (lambda p: phase.success([[2.0, 0.5]], p), 1.0, 1.2),
        (lambda p: phase.rho_derivative(-0.4, p), 0.0, -0.1),
        (lambda p: phase.least_sigma(p) + phase.monotone_range(p)[0], 0.3, 1.2),
        (lambda p: phase.select(p, 0.5), 0.3, 1.2),
        (lambda disparity: phase.select(0.3, disparity), 0.5, 1.2),
        (lambda p: phase.exact_schedule(p, 1), 0.25, 0.2),
        (lambda p: phase.fixed_point_schedule(1, p), 0.3, 1.2),
        (lambda p: phase.qnode([p, 0.3], 0)(-0.4), 0.7, 0.9),
        (lambda p: phase.circuit_sigma(-0.4, [p, 1 - p]), 0.7, -0.2),
    ],
)
def test_an_argument_that_would_be_refused_gives_nan(function, valid, invalid):
    with pytest.raises(qlearn.InputError):
        function(invalid)
    found = jax.jit(jax.vmap(function), compiler_options=QUICKLY)(np.array([valid, invalid]))
    assert found[0] == pytest.approx(np.array(function(valid)), abs=1e-5)
    assert np.isnan(found[1]).all()
