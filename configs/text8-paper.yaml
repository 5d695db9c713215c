# The optimizer, subsampling rule and threshold of Mikolov et al. 2013, and a window without weights.
corpus: text8
tokens: 5_000_000
subsample: 1e-5
subsample_rule: paper
window_shape: fixed
optimizer: sgd
seed: 42
engine: numpy
probes: [king, france, dog, "man:king::woman", "paris:france::berlin", "good:better::bad"]
