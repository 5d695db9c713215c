"""The kind of model to train, which is independent of the engine that trains it."""

from dataclasses import dataclass
from typing import Literal

Architecture = Literal["skipgram", "cbow"]
Objective = Literal["sgns", "hierarchical", "sgns+hierarchical", "softmax"]


@dataclass(frozen=True)
class ModelKind:
    """A training step composes inputs from rows of W_in and scores them against rows of W_out.

    Attributes:
        architecture: Selects the input: a center word, or the mean of its context.
        objective: Selects the outputs: targets and negative samples, the nodes of a tree, both, or all words.
    """

    architecture: Architecture = "skipgram"
    objective: Objective = "sgns"

    @property
    def is_combined(self) -> bool:
        """Whether two objectives train one W_in. W_out then has the words' rows, and W_nodes has the tree's."""
        return self.objective == "sgns+hierarchical"

    @property
    def has_tree(self) -> bool:
        """Whether the model trains hierarchical softmax."""
        return self.objective == "hierarchical" or self.is_combined

    @property
    def has_negatives(self) -> bool:
        """Whether the model trains negative sampling."""
        return self.objective == "sgns" or self.is_combined

    def split_objectives(self) -> tuple[ModelKind, ...]:
        """Return one kind for each objective that an engine trains, in the order of their output rows."""
        if self.is_combined:
            return ModelKind(self.architecture, "hierarchical"), ModelKind(self.architecture, "sgns")
        return (self,)

    def count_output_rows(self, word_count: int) -> int:
        """Return the number of rows in W_out for a vocabulary of `word_count` words."""
        return word_count - 1 if self.objective == "hierarchical" else word_count
