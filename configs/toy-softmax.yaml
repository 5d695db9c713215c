# The original skip-gram model with its exact softmax, on eight sentences.
corpus: toy-corpus.txt
stopwords: toy-stopwords.txt
split: prose
objective: softmax
min_count: 1
subsample: 0
window_shape: line
dim: 16
epochs: 2000
lr: 0.05
workers: 1
probes: [king, paris]
optimizer: sgd
