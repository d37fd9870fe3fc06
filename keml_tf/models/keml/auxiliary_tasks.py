"""The Auxiliary Task Generator: each task separates one relation from random pairs."""

import numpy as np


class AuxiliaryTaskSampler:
    """Samples tasks, which are indices into `relation_ids`, and their batches.

    Args:
        label_ids: The label of each training example.
        relation_ids: All label ids except the random class's.
        smoothing: γ, which makes the task distribution more uniform.
        rng: The source of the samples.
    """

    def __init__(
        self,
        label_ids: np.ndarray,
        relation_ids: np.ndarray,
        smoothing: float,
        rng: np.random.Generator,
    ) -> None:
        self._rng = rng
        self._positives = [np.flatnonzero(label_ids == relation) for relation in relation_ids]
        unrelated = np.flatnonzero(~np.isin(label_ids, relation_ids))
        # Without a random class, the other relations' pairs are the negatives.
        self._negatives = [
            unrelated if len(unrelated) else np.flatnonzero(label_ids != relation)
            for relation in relation_ids
        ]
        weights = np.log([len(indices) for indices in self._positives]) + smoothing
        self.probabilities = weights / weights.sum()

    def sample_tasks(self, task_count: int) -> np.ndarray:
        """Samples tasks with replacement, by `probabilities`."""
        return self._rng.choice(len(self.probabilities), task_count, p=self.probabilities)

    def sample_batch(self, task: int, batch_size: int) -> np.ndarray:
        """Returns example indices [2, batch_size / 2]: the relation's pairs, then the negatives."""
        half_size = batch_size // 2
        return np.stack(
            [
                self._rng.choice(indices, half_size, replace=len(indices) < half_size)
                for indices in (self._positives[task], self._negatives[task])
            ]
        )
