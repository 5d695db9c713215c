# Node vectors from random walks, one walk a line: train --config configs/graph-walks.yaml --corpus walks.txt
# From the graph itself, train edges.txt --graph needs no config.
corpus: []  # yours to give
dim: 128
window: 10
min_count: 1  # every node gets a vector
subsample: 0  # a hub is structure, not a stop word
epochs: 5
