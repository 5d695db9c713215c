"""Classifying and embedding news items, beside gensim."""

from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import typer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score

import hogwild_w2v
from benchmarks.gensim_client import create_keyed_vectors, evaluate_expression
from benchmarks.vectors import compare_times, time_in_gensim, time_locally
from hogwild_w2v.vectors.search import find_nearest_neighbors
from hogwild_w2v.vectors.text_embedding import Weighting


def main(news: Path, quality: bool = True, doc2vec: bool = True, speed: bool = True, runs: int = 3) -> None:
    """NEWS is a CSV file with the columns topic, title and body."""
    table = pd.read_csv(news)
    texts = (table["title"] + " " + table["body"]).tolist()
    models = [hogwild_w2v.train(texts, split="prose", seed=seed) for seed in range(1, runs + 1)]
    first_model = models[0]
    tokens = list(map(first_model.tokenize, texts))

    def score_topic_classification(rows: np.ndarray) -> float:
        folds = StratifiedKFold(3, shuffle=True, random_state=0)
        return cross_val_score(LogisticRegression(max_iter=1000), rows, table["topic"], cv=folds).mean()

    def score_body_retrieval(vectors: hogwild_w2v.Embeddings, weighting: Weighting) -> float:
        titles, bodies = (vectors.embed(table[column], weighting) for column in ("title", "body"))
        return (find_nearest_neighbors(titles, bodies, 1)[0][:, 0] == np.arange(len(table))).mean()

    for weighting in get_args(Weighting) if quality else ():
        scores = 100 * np.array(
            [
                (score_topic_classification(run.embed(texts, weighting)), score_body_retrieval(run, weighting))
                for run in models
            ]
        )
        print(f"{weighting}: topic and retrieval %: {scores.mean(axis=0).round(2)}, of {scores.T.round(2)}")
    if doc2vec:
        expression = (
            "gensim.models.Doc2Vec([gensim.models.doc2vec.TaggedDocument(line, [row]) "
            "for row, line in enumerate(tokens)], workers=2, **options).dv.vectors"
        )
        for name, options in (("defaults", {}), ("PV-DBOW, 20 epochs", {"dm": 0, "epochs": 20})):
            document_vectors = evaluate_expression(expression, tokens=tokens, options=options)
            print(f"Doc2Vec, {name}: {score_topic_classification(document_vectors):.2%}")
    if speed:
        mean = create_keyed_vectors(first_model.words, first_model.w_in).get_mean_vector
        for task, inputs, expression in (
            ("token lists", tokens, "list(map(mean, inputs))"),
            ("raw texts", texts, "list(map(mean, map(gensim.utils.simple_preprocess, inputs)))"),
        ):
            compare_times(
                task, time_locally(first_model.embed, inputs), time_in_gensim(expression, mean=mean, inputs=inputs), 3
            )


if __name__ == "__main__":
    typer.run(main)
