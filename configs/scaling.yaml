# For `scale`, which takes every setting of `train`, lists for workers and engine, and repeats.
corpus: text8
workers: [1, 2, 4, 8]
repeats: 3
evaluate: [google, wordsim353]
