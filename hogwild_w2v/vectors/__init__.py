"""Trained vectors: queries, scores and file formats."""

from hogwild_w2v.vectors.embeddings import Embeddings
from hogwild_w2v.vectors.loading import load

__all__ = ["Embeddings", "load"]
