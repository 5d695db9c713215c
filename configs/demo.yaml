# The built-in synthetic corpus. It needs no download, and is scored on its own analogy questions.
corpus: demo
dim: 48
probes: [king, france, dog, "man:king::woman", "paris:france::berlin", "good:better::bad"]
