"""The peers for the Relation Learner and CR-CNN: the same networks in plain PyTorch."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from experiments.speed import workloads
from experiments.speed.workloads import CONCEPT_SIZE, RELATION_COUNT
from keml_tf.config import CrcnnSettings, KemlSettings

PROBE_SIZE = 64  # as in `meta_learning`, which would import TensorFlow
DIRECTED_RELATION_COUNT = 18  # SemEval's

type Step = Callable[[np.ndarray], object]


class RelationLearner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        size, cell_count = CONCEPT_SIZE, 2 * RELATION_COUNT
        self.prototypes = torch.randn(RELATION_COUNT, size)
        self.inference_layers = nn.ModuleList(nn.Linear(2 * size, size) for _ in range(cell_count))
        self.comparison_layers = nn.ModuleList(nn.Linear(size, size) for _ in range(cell_count))
        self.dense = nn.Linear((cell_count + 2) * size, size)
        self.head = nn.Linear(size, RELATION_COUNT)

    def forward(self, concepts: torch.Tensor) -> torch.Tensor:
        features = list(concepts.unbind(1))
        cells = zip(self.inference_layers, self.comparison_layers, strict=True)
        for index, (inference_layer, comparison_layer) in enumerate(cells):
            source, target = features[index % 2], features[1 - index % 2]
            prototype = self.prototypes[index // 2].expand_as(source)
            inferred = inference_layer(torch.cat([source, prototype], 1)).tanh()
            features.append(comparison_layer(inferred - target).tanh())
        return self.head(self.dense(torch.cat(features, 1)).tanh())


class CrCnn(nn.Module):
    """Scores SemEval's training sentences, given their indices."""

    def __init__(self, settings: CrcnnSettings) -> None:
        super().__init__()
        id_by_word = {"": 0}
        self.sentences = [
            torch.tensor([id_by_word.setdefault(word, len(id_by_word)) for word in words])
            for words in workloads.split_semeval_words()
        ]
        word_size = len(workloads.CRCNN_MODELS) * settings.word_size
        self.words = nn.Embedding(len(id_by_word), word_size).requires_grad_(False)
        self.positions = nn.Embedding(4 * settings.farthest_position + 2, settings.position_size)
        input_size = word_size + 2 * settings.position_size
        self.convolution = nn.Conv1d(input_size, settings.units, settings.window, padding="same")
        self.classes = nn.Linear(settings.units, DIRECTED_RELATION_COUNT, bias=False)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, indices: np.ndarray) -> torch.Tensor:
        sentences = [self.sentences[index] for index in indices]
        word_ids = nn.utils.rnn.pad_sequence(sentences, batch_first=True)
        positions = torch.arange(word_ids.shape[1])[:, None].expand(*word_ids.shape, 2)
        embeddings = [self.dropout(self.words(word_ids)), self.positions(positions).flatten(2)]
        windows = self.convolution(torch.cat(embeddings, 2).mT)
        pooled = windows.masked_fill(word_ids[:, None] == 0, -1e9).max(dim=2).values
        return self.classes(self.dropout(pooled.tanh()))


def build_finetuning_step() -> Step:
    """Returns one supervised update of the Relation Learner."""
    model, concepts = RelationLearner(), torch.from_numpy(workloads.sample_concept_vectors())
    label_ids = torch.randint(RELATION_COUNT, [len(concepts)])
    adam = _build_adam(model, KemlSettings.l2)

    def run_step(indices: np.ndarray) -> None:
        model.zero_grad()
        functional.cross_entropy(model(concepts[indices]), label_ids[indices]).backward()
        adam.step()

    return run_step


def build_meta_learning_step() -> Step:
    """Returns one iteration of Reptile, which divides its pairs among the tasks' inner steps."""
    settings, model = KemlSettings(), RelationLearner()
    concepts = torch.from_numpy(workloads.sample_concept_vectors())
    weights, adam = list(model.parameters()), _build_adam(model, 0)
    inner_rate = settings.meta_inner_rate
    sgd = torch.optim.SGD(weights, inner_rate, weight_decay=2 * settings.l2, fused=True)

    def run_step(indices: np.ndarray) -> None:
        shared_weights = [weight.detach().clone() for weight in weights]
        differences = [torch.zeros_like(weight) for weight in weights]
        for task, task_indices in enumerate(np.array_split(indices, RELATION_COUNT)):
            for batch in np.array_split(task_indices, settings.meta_inner_steps):
                model.zero_grad()
                logits, targets = model(concepts[batch])[:, task], torch.arange(len(batch)) % 2
                functional.binary_cross_entropy_with_logits(logits, targets.float()).backward()
                sgd.step()
            with torch.no_grad():
                for total, weight, shared in zip(differences, weights, shared_weights, strict=True):
                    total.add_(shared).sub_(weight)
                    weight.copy_(shared)
        for weight, total in zip(weights, differences, strict=True):
            weight.grad = total.div_(RELATION_COUNT * inner_rate)
        adam.step()
        with torch.inference_mode():
            model(concepts[: PROBE_SIZE * RELATION_COUNT])

    return run_step


def build_crcnn_training_step() -> Step:
    """Returns one update of CR-CNN under the ranking loss."""
    model = CrCnn(CrcnnSettings())
    adam = _build_adam(model, CrcnnSettings.l2)

    def run_step(indices: np.ndarray) -> None:
        model.zero_grad()
        scores = model(indices)
        positive, negative = scores[:, 0], scores[:, 1:].max(dim=1).values
        loss = functional.softplus(2 * (2.5 - positive)) + functional.softplus(2 * (0.5 + negative))
        loss.mean().backward()
        adam.step()

    return run_step


def build_crcnn_prediction_step() -> Step:
    """Returns CR-CNN's forward pass."""
    return torch.inference_mode()(CrCnn(CrcnnSettings()).eval().forward)


def _build_adam(model: nn.Module, l2: float) -> torch.optim.Adam:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    return torch.optim.Adam(weights, 1e-5, weight_decay=2 * l2, fused=True)
