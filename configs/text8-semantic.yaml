# The speed, spent on meaning: no subwords, and a wide window.
corpus: text8
dim: 200
epochs: 10
window: 8
neg: 10
lr: 0.04
probes: [king, france, dog, "man:king::woman", "paris:france::berlin", "good:better::bad"]
