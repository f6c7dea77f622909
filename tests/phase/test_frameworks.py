"""Autograd, JAX and Torch agree with closed forms that are written out here, in plain NumPy."""

import numpy as np
import pennylane as qml
import pytest
from support import needs

import qlearn
from qlearn import Oracle, phase, templates
from qlearn.base.search import Search, Threshold

# Each row is a point (φ, p).
POINTS = np.array([[-1.1, 0.4], [0.6, 0.2]])
QUICKLY = {"xla_backend_optimization_level": 0}
SHOT = qlearn.Tapered(2, 0.4, 0.1)
SEARCH = Search(2, Threshold(0.8, 2, 0.4))


def success(phases, p):
    start = state = np.sqrt([p, 1 - p])
    for first, second in np.exp(1j * np.array(phases)):
        state = (np.eye(2) + (second - 1) * np.outer(start, start)) @ (state * [first, 1])
    return abs(state[0]) ** 2


def sigma(phi, p):
    return (1 - 2 * p * (1 - np.cos(phi))) ** 2


def coin(p):
    return Oracle(qml.RY(2 * qml.math.arcsin(qml.math.sqrt(p)), 0), flag=0)


def reads_one(build, wire=0, method="backprop"):
    @qml.qnode(qml.device("default.qubit"), diff_method=method, max_diff=2)
    def circuit(phi, p):
        build(phi, p)
        return qml.probs(wires=wire)

    return lambda phi, p: circuit(phi, p)[..., 1]


def pair(first, second):
    return qml.math.stack([first, second], axis=-1)


def angle(p):
    return np.arcsin(np.sqrt(p))


#: A function of (φ, p) that uses qlearn, and the same in closed form.
CASES = {
    "one step": (
        lambda phi, p: phase.sigma(phi, p) + p * phase.rho(phi, p) + phase.least_sigma(p),
        lambda phi, p: sigma(phi, p) + success([[phi, phi]], p) + max(1 - 4 * p, 0) ** 2,
    ),
    "derivatives": (
        lambda phi, p: phase.sigma_derivative(phi, p) + 2 * phase.gradient(phase.sigma)(phi, p),
        lambda phi, p: -12 * p * np.sin(phi) * (1 - 2 * p * (1 - np.cos(phi))),
    ),
    "rules": (
        lambda phi, p: phase.select(0.5, p) + phi * phase.PhaseRule()(0.5, p),
        lambda phi, p: -(1 + phi) * np.arccos(np.sqrt(p)),
    ),
    "success": (
        lambda phi, p: phase.success(qml.math.stack([pair(phi, p), pair(2 * p, -phi)], axis=-2), p),
        lambda phi, p: success([[phi, p], [2 * p, -phi]], p),
    ),
    "known schedules": (
        lambda phi, p: (
            phase.success(phase.fixed_point_schedule(1, p), p)
            + phi * phase.exact_schedule(p, 2)[0, 0]
        ),
        lambda phi, p: (
            np.tanh(3 * np.arctanh(np.sqrt(p))) ** 2
            + 2 * phi * np.arcsin(np.sin(np.pi / 10) / np.sqrt(p))
        ),
    ),
    "amplification by backprop": (
        reads_one(
            lambda phi, p: templates.AmplitudeAmplification(
                coin(p), pair(phi, 2 * phi)[..., None, :]
            )
        ),
        lambda phi, p: success([[phi, 2 * phi]], p),
    ),
    "amplification by parameter-shift": (
        lambda phi, p: phase.circuit_success(
            [[phi, 1.0]], Oracle.bernoulli(p), device="lightning.qubit"
        ),
        lambda phi, p: success([[phi, 1.0]], p),
    ),
    "arms": (
        reads_one(lambda phi, p: templates.AmplifiedChoice(phi, 1.0, pair(1 - p, p), 1, [0])),
        lambda phi, p: success([[phi, 1.0]], p),
    ),
    "ratios of circuits": (
        lambda phi, p: p * phase.circuit_sigma(phi, [0.3, 0.7], diff_method="parameter-shift"),
        lambda phi, p: p * sigma(phi, 0.3),
    ),
    "grover": (
        reads_one(lambda _, p: (templates.ApplyOracle(coin(p)), templates.GroverIterate(coin(p)))),
        lambda phi, p: np.sin(3 * angle(p)) ** 2,
    ),
    "estimation": (
        reads_one(lambda _, p: templates.AmplitudeEstimation(coin(p), [1]), 1),
        lambda phi, p: p,
    ),
    "tapered estimation": (
        reads_one(lambda _, p: templates.TaperedAmplitudeEstimation(coin(p), [1], SHOT), 1),
        lambda phi, p: SHOT.law(angle(p))[1],
    ),
    "search": (
        reads_one(
            lambda _, p: templates.ThresholdSearch(
                qlearn.StrongOracle([coin(p), 0.5]), ["a"], SEARCH
            ),
            "a",
        ),
        lambda phi, p: 1 - SEARCH.law(angle([p, 0.5]))[0],
    ),
}
# Compiling the second derivatives of a circuit takes JAX seconds, so only these cases have them.
WITH_CURVATURE = {
    "one step",
    "success",
    "amplification by backprop",
    "amplification by parameter-shift",
}

# JAX's vmap batches every case. The others batch by broadcasting, which these cases do.
BROADCAST = {
    "one step",
    "derivatives",
    "rules",
    "success",
    "amplification by backprop",
    "arms",
    "grover",
}


def by_autograd(function, orders, is_batched):
    if is_batched:
        points = qml.numpy.array(POINTS.T)
        return function(points), qml.grad(lambda x: function(x).sum())(points).T
    derivatives = function, qml.grad(function), qml.jacobian(qml.grad(function))
    return [[each(qml.numpy.array(point)) for point in POINTS] for each in derivatives[:orders]]


def by_jax(function, orders, is_batched):
    import jax

    def derivatives(point):
        return [
            *jax.value_and_grad(function)(point),
            *[jax.hessian(function)(point) for _ in range(2, orders)],
        ]

    with jax.experimental.enable_x64():
        return jax.jit(jax.vmap(derivatives), compiler_options=QUICKLY)(POINTS)


def by_torch(function, orders, is_batched):
    import torch
    from torch.autograd.functional import hessian, jacobian

    if is_batched:
        points = torch.tensor(POINTS.T)
        slopes = jacobian(lambda x: function(x).sum(), points).T
        return function(points).detach().numpy(), slopes.numpy()
    derivatives = (lambda f, point: f(point)), jacobian, hessian
    return [
        [each(function, point).detach().numpy() for point in torch.tensor(POINTS)]
        for each in derivatives[:orders]
    ]


def by_differences(function, orders):
    def slope(f):
        return lambda x: np.array([(f(x + h) - f(x - h)) / 2e-4 for h in 1e-4 * np.eye(2)])

    derivatives = function, slope(function), slope(slope(function))
    return [[each(point) for point in POINTS] for each in derivatives[:orders]]


@pytest.mark.parametrize(
    "framework",
    [
        by_autograd,
        pytest.param(by_jax, marks=needs("jax")),
        pytest.param(by_torch, marks=needs("torch")),
    ],
)
@pytest.mark.parametrize("case", CASES)
@pytest.mark.filterwarnings("ignore:Casting complex")
def test_values_and_derivatives_match_the_closed_form(case, framework):
    function, closed_form = CASES[case]
    orders = 2 if framework is by_jax and case not in WITH_CURVATURE else 3
    expected = by_differences(lambda x: closed_form(*x), orders)
    for is_batched in {framework is by_jax, framework is by_jax or case in BROADCAST}:
        found = framework(lambda x: function(x[0], x[1]), orders, is_batched)
        assert len(found) >= 2
        for ours, theirs in zip(found, expected, strict=False):
            assert np.array(ours, float) == pytest.approx(np.array(theirs), rel=1e-5, abs=1e-5)


def test_a_trainable_strong_oracle_is_checked_and_cannot_be_sampled():
    def indexed(p, index=qml.Z):
        return qlearn.StrongOracle(lambda: (index(0), qml.CRY(p, [0, 1])), index=0, flag=1)

    for build in indexed, lambda p: qlearn.StrongOracle([Oracle.bernoulli(p), 0.5]):
        with pytest.raises(qlearn.InputError, match="no gradient"):
            phase.gradient(lambda p, build=build: qlearn.best_arm(build(p)))(0.3)
    with pytest.raises(qlearn.InputError, match="changes its index"):
        phase.gradient(indexed)(0.3, qml.Hadamard)


@needs("torch")
@pytest.mark.parametrize("method", ["backprop", "parameter-shift"])
@pytest.mark.parametrize("kind", ["oracle", "arms"])
def test_a_torch_layer_takes_a_batch_of_inputs(kind, method):
    import torch

    @qml.qnode(qml.device("default.qubit"), diff_method=method)
    def circuit(inputs, phases):
        if kind == "oracle":
            templates.AmplitudeAmplification(coin(inputs[..., 1]), phases)
        else:
            templates.AmplifiedChoice(phases[0, 0], phases[0, 1], inputs, 1, [0])
        return qml.probs(wires=0)

    layer = qml.qnn.TorchLayer(circuit, {"phases": (1, 2)}, {"phases": torch.tensor([[0.5, 2.0]])})
    inputs = torch.tensor([[0.9, 0.1], [0.6, 0.4], [0.3, 0.7]])
    found, expected = layer(inputs)[:, 1], phase.success(layer.phases, inputs[:, 1])
    assert expected.dtype == torch.float32
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(x.sum(), layer.phases) for x in (found, expected))
    )


@needs("jax")
def test_compiled_code_gives_no_wrong_slope_in_a_zero_probability():
    import jax

    def ratio(law):
        return phase.circuit_sigma(-1.0, law, 1, diff_method="parameter-shift") * law[0]

    template = reads_one(lambda _, law: templates.ArmState(law, [0]))
    law = np.array([1.0, 0.0])
    assert np.isnan(
        jax.jit(jax.grad(template, 1), compiler_options=QUICKLY)(0.0, law)
    ).tolist() == [False, True]
    slope = jax.jit(jax.grad(ratio), compiler_options=QUICKLY)(law)[1]
    assert slope == pytest.approx(-1 - 4 * (1 - np.cos(1)), abs=1e-3)


@needs("jax")
@pytest.mark.parametrize("case", ["ratio", "template", "matrix"])
def test_second_derivatives_by_shifts_need_no_jit_where_some_gates_are_constant(case):
    import jax

    law = jax.numpy.array([0.2, 0.35, 0.45])
    oracle = Oracle(qml.QubitUnitary(qml.RY(2 * angle(0.35), 0).matrix(), 0), flag=0)

    @qml.qnode(qml.device("lightning.qubit", wires=2), diff_method="parameter-shift", max_diff=2)
    def own(phi):
        templates.AmplifiedChoice(phi, phi, law, 1, [0, 1])
        return qml.probs(wires=[0, 1])

    fails = {
        "ratio": lambda phi: 0.65 * phase.circuit_sigma(phi, law, 1, device="lightning.qubit"),
        "template": lambda phi: 1 - own(phi)[1],
        "matrix": lambda phi: (
            1 - phase.circuit_success([[phi, phi]], oracle, device="lightning.qubit")
        ),
    }[case]
    expected = 0.65 * (sigma(-0.799, 0.35) - 2 * sigma(-0.8, 0.35) + sigma(-0.801, 0.35)) / 1e-6
    assert jax.hessian(fails)(-0.8) == pytest.approx(expected, abs=1e-4)
