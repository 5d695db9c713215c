"""Tokenization, n-grams and phrase tables, shared by training and queries."""
