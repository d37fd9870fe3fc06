"""A log-linear model of the choice of one parent among candidates, or of none of them."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import optimize, special


@dataclasses.dataclass(frozen=True, slots=True)
class Candidates:
    """The candidate parents of one query.

    Attributes:
        indices: The concept indices, `[k]`.
        features: Their features, `[k, f]`.
        none_features: The features of the outcome "none of these", `[f]`; zeros by default.
    """

    indices: np.ndarray
    features: np.ndarray
    none_features: np.ndarray | None = None

    def build_design_matrix(self) -> np.ndarray:
        """Returns `[k + 1, f + 1]`. The last row is "none of these", the last column its bias."""
        matrix = np.zeros((len(self.indices) + 1, self.features.shape[1] + 1), dtype=np.float32)
        matrix[:-1, :-1] = self.features
        if self.none_features is not None:
            matrix[-1, :-1] = self.none_features
        matrix[-1, -1] = 1.0
        return matrix

    def compute_log_probabilities(self, weights: np.ndarray) -> np.ndarray:
        """Returns the log-probability of each candidate, and last of "none of these", `[k + 1]`."""
        return special.log_softmax(self.build_design_matrix() @ weights)


def fit_weights(
    examples: Sequence[Candidates],
    parents: Sequence[np.ndarray],
    prior: np.ndarray,
    l2_penalty: float,
) -> np.ndarray:
    """Maximizes the likelihood of the known parents, with a Gaussian prior on the weights.

    Args:
        examples: The candidates of each query.
        parents: Each query's correct concept indices. Any of them counts as correct; if none is a
            candidate, "none of these" is correct.
        prior: The mean of the prior, `[f + 1]`. It is the result if there are no examples.
        l2_penalty: The precision of the prior.

    Returns:
        The weights, `[f + 1]`.
    """
    if not examples:
        return prior
    matrix = np.concatenate([example.build_design_matrix() for example in examples], dtype=float)
    targets = []
    for example, correct_indices in zip(examples, parents, strict=True):
        is_correct = np.isin(example.indices, correct_indices)
        targets.append(np.append(is_correct, not is_correct.any()))
    is_target = np.concatenate(targets)
    sizes = np.array([len(target) for target in targets])
    starts = np.cumsum(sizes) - sizes

    def compute_softmax(logits: np.ndarray) -> tuple[np.ndarray, float]:
        """Returns each example's softmax, and the sum of the examples' log-normalizers."""
        maxima = np.maximum.reduceat(logits, starts)
        exponentials = np.exp(logits - np.repeat(maxima, sizes))
        totals = np.add.reduceat(exponentials, starts)
        return exponentials / np.repeat(totals, sizes), (maxima + np.log(totals)).sum()

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = matrix @ weights
        predicted, log_total = compute_softmax(logits)
        expected, log_target_total = compute_softmax(np.where(is_target, logits, -np.inf))
        offset = weights - prior
        loss = log_total - log_target_total + l2_penalty / 2 * offset @ offset
        return loss, (predicted - expected) @ matrix + l2_penalty * offset

    return optimize.minimize(compute_loss, prior, jac=True, method="L-BFGS-B", tol=1e-7).x
