# The speed, spent on quality. Subwords help most with word forms; text8-semantic.yaml is for meaning.
corpus: text8
subwords: 3-6
dim: 192
epochs: 9
window: 6
neg: 10
probes: [king, france, dog, "man:king::woman", "paris:france::berlin", "good:better::bad"]
