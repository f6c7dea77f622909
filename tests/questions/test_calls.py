"""What all public calls share: the shape of a result, progress, the device, and no gradient."""

import inspect
import json
from typing import Any

import matplotlib.pyplot as plt
import pennylane as qml
import pytest
from support import needs

import qlearn
from qlearn import InputError, Oracle

QUICK = {"device": "exact", "seed": 1}
CALLS = {
    "best_arm": lambda **more: qlearn.best_arm([0.2, 0.8], **QUICK, **more),
    "strong": lambda **more: qlearn.best_arm(qlearn.StrongOracle([0.2, 0.8]), **QUICK, **more),
    "estimate": lambda **more: qlearn.estimate(0.3, **QUICK, **more),
    "likeliest_best": lambda **more: qlearn.likeliest_best([0.2, 0.8], 100, **QUICK, **more),
    "play": lambda **more: qlearn.play([0.2, 0.8], 100, **QUICK, **more),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_progress_is_a_bar_or_a_function(call, capsys, tmp_path):
    seen = []
    assert call(progress=seen.append).queries == seen[-1]
    assert not capsys.readouterr().err
    call(progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "queries" in err or "rounds" in err
    with pytest.raises(InputError, match="progress must be True"):
        call(progress="yes", journal=tmp_path / "run.jsonl")
    assert not list(tmp_path.iterdir())


OTHER_CALLS = {
    "dry_run": lambda: qlearn.dry_run([0.2, 0.8], gap=0.3, seed=1),
    "worth_it": lambda: qlearn.worth_it([0.2, 0.8], tolerance=0.1, runs=2, seed=1),
    "check_device": lambda: qlearn.check_device("exact", seed=1),
}


@pytest.mark.parametrize("name", CALLS | OTHER_CALLS)
def test_every_result_is_exported_and_prints_converts_and_plots(name):
    result = (CALLS | OTHER_CALLS)[name]()
    assert getattr(qlearn, type(result).__name__) is type(result)
    assert isinstance(result, qlearn.Result)
    assert len(str(result).splitlines()) > 2
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    assert result.plot().has_data()
    plt.close()


def test_a_public_call_shows_all_its_arguments():
    public = [getattr(qlearn, name) for name in qlearn.__all__]
    homes = "qlearn.api.", "qlearn.questions."
    calls = [
        each for each in public if inspect.isfunction(each) and each.__module__.startswith(homes)
    ]
    assert qlearn.best_arm in calls
    for call in calls:
        for argument in inspect.signature(call).parameters.values():
            assert argument.kind is not argument.VAR_KEYWORD
            assert argument.annotation not in (argument.empty, Any)


def test_a_fixed_budget_takes_a_users_function():
    def first_in_sight(arms, rng):
        (counts,) = arms.measure([qlearn.Request(0, qlearn.Amplified(), 10)])
        return 0, [counts[1] / 10, 0.5]

    result = qlearn.likeliest_best({"a": 1.0, "b": 0.0}, 10, first_in_sight, **QUICK)
    assert (result.arm, result.method, result.queries) == ("a", "first_in_sight", 10)
    assert result.estimates == {"a": 1.0, "b": 0.5}
    with pytest.raises(InputError, match="must return an arm below 2"):
        qlearn.likeliest_best([0.1, 0.2], 10, lambda arms, rng: 0, **QUICK)


def test_the_default_device_is_the_oracles_own_or_lightning():
    assert qlearn.estimate(0.3, 0.1, seed=1).device == "lightning.qubit"
    own = Oracle.bernoulli(0.3, device="default.qubit")
    assert qlearn.estimate(own, 0.1, seed=1).device == "default.qubit"


def _by_autograd(function):
    return qml.grad(function)(qml.numpy.array(0.3))


def _by_jax(function):
    import jax

    return jax.grad(function)(0.3)


def _by_torch(function):
    import torch

    return function(torch.tensor(0.3, requires_grad=True))


def _turned(angle):
    return Oracle(qml.RY(angle, 0), flag=0)


@pytest.mark.parametrize(
    "differentiate",
    [
        _by_autograd,
        pytest.param(_by_jax, marks=needs("jax")),
        pytest.param(_by_torch, marks=needs("torch")),
    ],
)
def test_a_gradient_is_refused_with_the_way_to_get_one(differentiate):
    for function in (
        lambda x: qlearn.estimate(_turned(x), method="classical").value,
        lambda x: qlearn.estimate(x).value,
        lambda x: qlearn.estimate(Oracle.bernoulli(x)).value,
        lambda x: qlearn.best_arm([_turned(x), 0.5]).estimates[0],
    ):
        with pytest.raises(InputError, match=r"oracle\.qnode"):
            differentiate(function)


def test_trainable_parameters_are_fine_outside_a_gradient():
    oracle = _turned(qml.numpy.array(1.0, requires_grad=True))
    assert qlearn.estimate(oracle, delta=1e-4, seed=1).value == pytest.approx(0.23, abs=0.011)
