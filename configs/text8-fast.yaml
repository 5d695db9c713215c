# The quality of word2vec's standard job, in less time. 96 floats fill whole cache lines.
corpus: text8
dim: 96
epochs: 3
tile_negatives: 32
probes: [king, france, dog, "man:king::woman", "paris:france::berlin", "good:better::bad"]
