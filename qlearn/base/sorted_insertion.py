"""Pauli words, gathered into groups that one circuit can measure: the largest terms first."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from operator import or_, xor

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.base.cliffords import PauliGroup, Words, diagonalising
from qlearn.base.rewards import PauliSum


def sorted_insertion(
    words: Words, sizes: Floats, qubit_wise: bool
) -> Iterator[tuple[list[str], float]]:
    """For each group: the words that settle its basis, and the norm of its new terms' `sizes`.

    A group takes the largest terms that no group has yet. It then takes what else it can measure,
    so that those terms get its shots for nothing.
    """
    # The largest term has the highest bit.
    order = words.terms[np.argsort(-sizes[words.terms], kind="stable")[::-1]]
    words, width = Words(words.texts, order), len(words.x)
    # For each wire and letter, the words whose own letter there anticommutes with it.
    clashes = [{"X": z, "Y": x ^ z, "Z": x} for x, z in zip(words.x, words.z, strict=True)]
    free = words.everything
    while free:
        # `rest` is the part of each word that the generators so far do not measure.
        commuting, rest, generators = words.everything, words.x + words.z, []
        while candidates := commuting & reduce(or_, filter(None, rest), 0):
            first = (candidates & free or candidates).bit_length() - 1
            generators.append(words.texts[order[first]])
            letters = [each for each in enumerate(generators[-1]) if each[1] != "I"]
            clashing = [clashes[wire][letter] for wire, letter in letters]
            commuting ^= commuting & reduce(or_ if qubit_wise else xor, clashing)
            if qubit_wise:
                for wire, _ in letters:
                    rest[wire] = rest[width + wire] = 0
            else:
                # One step of Gaussian elimination over bits.
                pivot = next(column for column in rest if column >> first & 1)
                rest = [column ^ pivot if column >> first & 1 else column for column in rest]
        yield generators, float(np.linalg.norm(sizes[order[words.members(commuting & free)]]))
        free ^= free & commuting


def rounded(sizes: Floats) -> Floats:
    """As shares of the largest, so rounded that a coefficient's last digit changes no circuit."""
    return np.asarray(sizes / (sizes.max() or 1)).round(9)


def disjoint_weights(terms: Sequence[Indices], coefficients: Floats) -> list[Floats]:
    """The coefficients of each group's `terms`, where a term counts only in its first group."""
    left, weights = coefficients.copy(), []
    for own in terms:
        weights.append(left[own])
        left[own] = 0.0
    return weights


# The points of a data set most often have one observable.
@lru_cache(maxsize=4)
def qubit_wise_parts(observable: PauliSum) -> list[tuple[PauliGroup, Floats]]:
    """Groups that need no two-qubit gate, with weights that add up to the observable's terms."""
    # Even a constant runs a circuit.
    texts, coefficients = observable.words or ("Z",), np.array(observable.coefficients or [0.0])
    words = Words(texts, np.arange(len(texts)))
    found = sorted_insertion(words, rounded(np.abs(coefficients)), qubit_wise=True)
    groups = [PauliGroup(words, diagonalising(generators)) for generators, _ in found]
    weights = disjoint_weights([each.terms for each in groups], coefficients)
    return list(zip(groups, weights, strict=True))
