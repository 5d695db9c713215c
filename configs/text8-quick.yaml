# A small run that repeats byte for byte on one machine. A million tokens are too few for good analogies.
corpus: text8
tokens: 1_000_000
dim: 100
epochs: 5
seed: 42
workers: 1
engine: numpy
probes: [king, france, dog, "man:king::woman", "paris:france::berlin", "good:better::bad"]
