"""The choice of shots: the depths that remove the most doubt for each query."""

import math

import numpy as np

from qlearn.base.angles import Floats
from qlearn.likelihood._p import P
from qlearn.likelihood.bets import blurred_law


def ladder(deepest: float, rng: np.random.Generator) -> Floats:
    """Depths to choose from. The jitter varies the phases at which they meet an angle."""
    steps = np.arange(math.ceil(math.log(deepest) / math.log(P["ratio"])) + 1)
    depths = P["ratio"] ** (steps + rng.random(len(steps))) // 1
    return np.unique(np.append(np.minimum(depths, deepest), 1.0))


class Menu:
    """What a shot at each of `depths` would show in each cell between `edges`."""

    def __init__(self, depths: Floats, edges: Floats) -> None:
        self.depths = depths
        widths = np.diff(edges)
        self._law = blurred_law(depths[:, None], edges[:-1] + widths / 2, widths)
        self._idle = depths[:, None] * widths > P["res"]
        self._ones = np.where(self._idle, 0, self._law ** P["s"])
        self._zeros = np.where(self._idle, 0, (1 - self._law) ** P["s"])
        self._widths = widths

    def choose(
        self, posterior: Floats, doubts: Floats, allowances: Floats, limits: Floats, centres
    ) -> tuple[Floats, Floats]:
        """Depths and shots, shaped (picks, arms), for arms with `doubts` at the edges."""
        s = P["s"]
        rows = np.arange(len(posterior))
        doubts = np.maximum(doubts[:, :-1], doubts[:, 1:])
        deficits = doubts.max(axis=1)
        weights = np.exp(P["sw"] * (doubts - deficits[:, None]))
        closed = np.exp(P["sw"] * (np.minimum(-deficits, 0) - P["cut"]))
        weights = np.maximum(weights - closed[:, None], 0) * centres
        weights /= weights.sum(axis=1, keepdims=True)
        forecast = np.clip(posterior @ self._law.T, 1e-15, 1 - 1e-15)
        ones, zeros = forecast ** (1 - s), (1 - forecast) ** (1 - s)
        price = np.where(self.depths <= limits[:, None], self.depths, np.inf)
        wanted = P["need"] * (np.maximum(deficits, 0) + P["dg"]) * s
        left, is_open = allowances.copy(), np.ones(len(rows), dtype=bool)
        picks = int(P["R"]) if len(self.depths) > 1 else 1
        depths, shots = np.ones((picks, len(rows))), np.zeros((picks, len(rows)))
        for pick in range(picks):
            kept = ones * (weights @ self._ones.T) + zeros * (weights @ self._zeros.T)
            if P["form"]:
                bet = np.where(self._idle, 0, self._law); nb = np.where(self._idle, 0, 1 - self._law)
                idle = weights @ self._idle.T
                k2 = ones * (weights @ bet.T + idle * forecast) ** s + zeros * (weights @ nb.T + idle * (1 - forecast)) ** s - idle
                kept = kept + P["form"] * (k2 - kept)
            gains = np.maximum(-np.log(kept + weights @ self._idle.T), 1e-30)
            best = (np.minimum(gains, P["cap"] * s * (np.maximum(deficits[:, None], 0) + .3)) / price ** P["pp"]).argmax(axis=1)
            depth, gain = self.depths[best], gains[rows, best]
            count = np.minimum(left / depth, wanted / gain)
            is_open &= (count >= P.get("rnd", 0.5)) | (pick == 0)
            if not is_open.any():
                break
            count = is_open * np.maximum(np.round(count / (picks - pick)), 1)
            depths[pick], shots[pick] = depth, count
            left -= count * depth
            wanted = wanted - count * gain
            kept = ones[rows, best, None] * self._ones[best] + self._idle[best]
            kept += zeros[rows, best, None] * self._zeros[best]
            weights = weights * kept ** count[:, None] + 1e-300
            weights /= weights.sum(axis=1, keepdims=True)
        return depths, shots
