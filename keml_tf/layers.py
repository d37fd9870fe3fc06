"""The papers' building blocks as ordinary `tf_keras` layers, models and losses.

Each has `get_config`, trains with `fit`, and is saved and loaded in the `.keras` format.
"""

from keml_tf.models.crcnn.network import CrCnn
from keml_tf.models.crcnn.ranking_loss import RankingLoss
from keml_tf.models.keml.lkb_bert import LkbBert, tokenize_pairs
from keml_tf.models.keml.relation_learner import RelationLearner
from keml_tf.models.keml.srr_cell import SrrCell

__all__ = ["CrCnn", "LkbBert", "RankingLoss", "RelationLearner", "SrrCell", "tokenize_pairs"]
