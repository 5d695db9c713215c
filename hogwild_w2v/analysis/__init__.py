"""Experiments that train several models: holdout evaluation and scaling."""
