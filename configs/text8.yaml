# The standard job: the defaults, spelled out.
corpus: text8
dim: 100
window: 5
neg: 5
subsample: 1e-4
min_count: 5
epochs: 5
lr: 0.025
probes: [king, france, dog, "man:king::woman", "paris:france::berlin", "good:better::bad"]
