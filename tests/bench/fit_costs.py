"""Fits the weights of cpueinsum's cost model to the output of `regret -e`, and rewrites them in its source.

The loss is the expected regret of a softmin choice, plus the error of the estimated times, plus the distance from
the present weights. Give it samples of several ISAs and processors, and check the result on another seed.
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

SOURCE_FILE = Path(__file__).resolve().parents[2] / "cpueinsum/src/pair/cost_model.h"
TERMS = ["KERNEL", "TRAFFIC", "SERIAL"]
EVENT_PATTERN = re.compile(rf"X\((\w+), ({'|'.join(TERMS)}), ([\d.e+-]+)\)")
TEMPERATURE = 0.06  # of the softmin, in log(time)
MAX_REGRET = 1.0  # limits the influence of a sample that another process has interrupted
ERROR_SCALE = 0.2  # in log(time); a larger error counts linearly
ERROR_WEIGHT = 2.0
PRIOR_WEIGHT = 0.001
UNBLOCKED_WEIGHT = 0.5  # of the estimates without blocks, which only preselect methods for long steps
ITERATION_COUNT = 400
LEARNING_RATE = 0.05


@dataclass
class Samples:
    """One row per timed method. The rows of a step are consecutive."""

    step_starts: NDArray[np.intp]
    step_indices: NDArray[np.intp]
    log_cycles: Array
    unblocked_events: Array
    blocked_events: Array


def read_steps(file: Path) -> Iterator[Array]:
    rows = []
    for line in file.read_text().splitlines():
        words = line.split()
        if words[0] == "events" and words[2] != "inf":
            rows.append([float(word) for word in words[2:]])
        elif words[0] == "step":
            yield np.array(rows)
            rows = []


def read_samples(files: list[Path]) -> Samples:
    steps = [step for file in files for step in read_steps(file)]
    lengths = [len(step) for step in steps]
    table = np.concatenate(steps)
    unblocked, blocked = np.split(table[:, 1:], 2, axis=1)
    starts = np.cumsum([0, *lengths[:-1]])
    return Samples(starts, np.repeat(np.arange(len(steps)), lengths), np.log(table[:, 0]), unblocked, blocked)


def estimate_cycles(events: Array, weights: Array, groups: NDArray[np.intp]) -> tuple[Array, Array]:
    """Returns the log of each row's cycles, as in cost_model.h, and its gradient by the log of the weights."""
    terms = events * weights
    kernel, traffic, serial = (terms[:, groups == group].sum(axis=1) for group in range(3))
    overlapped = np.hypot(kernel, traffic)
    cycles = serial + overlapped
    slopes = np.stack([kernel / overlapped, traffic / overlapped, np.ones_like(serial)], axis=1)
    return np.log(cycles), terms * slopes[:, groups] / cycles[:, None]


def compute_loss_gradient(samples: Samples, log_estimates: Array) -> Array:
    """Returns the gradient of the loss per step by log_estimates."""

    def reduce_steps(function: np.ufunc, values: Array) -> Array:
        reduced: Array = function.reduceat(values, samples.step_starts)
        return reduced[samples.step_indices]

    regret = np.expm1(samples.log_cycles - reduce_steps(np.minimum, samples.log_cycles))
    regret = np.minimum(regret, MAX_REGRET)
    probability = np.exp((reduce_steps(np.minimum, log_estimates) - log_estimates) / TEMPERATURE)
    probability /= reduce_steps(np.add, probability)
    gradient = probability * (reduce_steps(np.add, probability * regret) - regret) / TEMPERATURE
    relevance = 1 / (1 + regret)
    error = np.clip(log_estimates - samples.log_cycles, -ERROR_SCALE, ERROR_SCALE)
    gradient += ERROR_WEIGHT * error * relevance / reduce_steps(np.add, relevance)
    return np.asarray(gradient / len(samples.step_starts))


def fit_weights(samples: Samples, weights: Array, groups: NDArray[np.intp]) -> Array:
    """Minimizes the loss over the logs of the weights by RMSprop."""
    offsets = np.zeros_like(weights)
    mean_square = np.zeros_like(weights)
    for iteration in range(ITERATION_COUNT):
        gradient = PRIOR_WEIGHT * offsets
        for events, scale in (samples.blocked_events, 1), (samples.unblocked_events, UNBLOCKED_WEIGHT):
            log_estimates, jacobian = estimate_cycles(events, weights * np.exp(offsets), groups)
            gradient += scale * compute_loss_gradient(samples, log_estimates) @ jacobian
        mean_square += (gradient**2 - mean_square) / min(iteration + 1, 20)
        offsets -= LEARNING_RATE * (1 - iteration / ITERATION_COUNT) * gradient / np.sqrt(mean_square + 1e-12)
    return weights * np.exp(offsets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="outputs of `regret -e`")
    source = SOURCE_FILE.read_text()
    names, terms, present = zip(*EVENT_PATTERN.findall(source), strict=True)
    groups = np.array([TERMS.index(term) for term in terms])
    weights = fit_weights(read_samples(parser.parse_args().files), np.array(present, dtype=float), groups)
    fitted = {name: float(f"{weight:.3g}") for name, weight in zip(names, weights, strict=True)}
    SOURCE_FILE.write_text(
        EVENT_PATTERN.sub(lambda match: f"X({match[1]}, {match[2]}, {fitted[match[1]]:g})", source)
    )


if __name__ == "__main__":
    main()
