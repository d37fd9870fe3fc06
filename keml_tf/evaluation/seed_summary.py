"""The mean and spread of scores over several seeds."""

import dataclasses
import statistics
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class SeedSummary:
    """The scores of runs that differ only in their seed. Printing it gives a table.

    Attributes:
        metric: The name of the F1.
        run_directories: Each seed's run, which `keml_tf.load` opens.
        val_f1: Each seed's validation F1.
        test_f1: Each seed's test F1.
    """

    metric: str
    run_directories: dict[int, Path]
    val_f1: dict[int, float]
    test_f1: dict[int, float]

    @property
    def mean(self) -> float:
        """The mean test F1."""
        return statistics.fmean(self.test_f1.values())

    @property
    def standard_deviation(self) -> float:
        """The sample standard deviation of the test F1."""
        return statistics.stdev(self.test_f1.values())

    def as_dict(self) -> dict:
        """Returns the scores in the layout of seeds.json."""
        return {
            "metric": self.metric,
            "val_f1": self.val_f1,
            "test_f1": self.test_f1,
            "mean": self.mean,
            "standard_deviation": self.standard_deviation,
        }

    def __str__(self) -> str:
        lines = [
            f"Seed {seed}: F1 ({self.metric}) {self.val_f1[seed]:.4f} on the validation set, "
            f"{test_f1:.4f} on the test set"
            for seed, test_f1 in self.test_f1.items()
        ]
        lines.append(
            f"Test F1 ({self.metric}) {self.mean:.4f} ± {self.standard_deviation:.4f}, "
            f"the mean and standard deviation of {len(self.test_f1)} seeds"
        )
        return "\n".join(lines)
