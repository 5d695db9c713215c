# Item vectors from baskets, one a line: train --config configs/baskets.yaml --corpus baskets.txt
# For items separated by commas, add --split comma.
# A table with a row for each item needs no config: train events.csv --item COLUMN --group COLUMN
corpus: []  # yours to give
dim: 64
window_shape: line  # order means nothing, so every two items of a basket pair
min_count: 2
epochs: 20
