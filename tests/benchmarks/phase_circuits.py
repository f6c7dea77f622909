"""The error of circuit gradients, calibration under noise, and the cost of maximum finding."""

from functools import partial

import numpy as np

from qlearn import phase
from qlearn.backends.analytic import exact_search
from qlearn.policies.maximum import find_maximum


def gradient_errors(rng):
    phis = np.linspace(-3, 0, 7)
    for device, method in [
        ("default.qubit", "backprop"),
        ("default.qubit", "parameter-shift"),
        ("lightning.qubit", "parameter-shift"),
    ]:
        errors = []
        for arms, zeros in (2, 0), (3, 0), (3, 1), (5, 0), (5, 2), (8, 0), (8, 3):
            law = rng.permutation([*rng.dirichlet(np.ones(arms - zeros)), *[0] * zeros])
            for target in range(arms):
                ratio = partial(phase.circuit_sigma, device=device, diff_method=method)
                slopes = phase.gradient(ratio)(phis, law, target)
                errors.append(np.abs(slopes - phase.sigma_derivative(phis, law[target])).max())
        print(f"{device}, {method}: largest error of dς/dφ {max(errors):.1e}")


def calibration():
    law, wanted = [0.5, 0.3, 0.2], 0.5
    for device in ("noisy.mixed", "fake.manila"):
        found = phase.calibrate(law, 0, wanted, device, "parameter-shift", 20_000, seed=1)
        before, after = phase.circuit_sigma(
            [found.phi / found.gain, found.phi], law, device=device, shots=100_000, seed=2
        )
        print(
            f"{device}: ς = {before:.3f} at the ideal φ, {after:.3f} at gain {found.gain:.2f} "
            f"({found.status}, {found.shots_spent:,} shots)"
        )


def maximum_finding(rng):
    sizes, means = 4 ** np.arange(2, 9), []
    for arms in sizes:
        wrong = spent = 0
        for _ in range(400):
            values = rng.random(arms)
            found, comparisons = find_maximum(values, partial(exact_search, rng=rng), 0.05, rng)
            wrong, spent = wrong + (found != values.argmax()), spent + comparisons
        means.append(spent / 400)
        print(f"K = {arms:6,}: {means[-1]:7,.0f} comparisons, {wrong / 400:.1%} wrong")
    print(f"Comparisons grow as K^{np.polyfit(np.log(sizes), np.log(means), 1)[0]:.2f}")


if __name__ == "__main__":
    gradient_errors(np.random.default_rng(0))
    calibration()
    maximum_finding(np.random.default_rng(0))
