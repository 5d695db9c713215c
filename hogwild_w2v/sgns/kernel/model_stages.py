"""Selects the modules that implement the architecture and the objective of the variant being compiled."""

from hogwild_w2v.sgns.kernel import band, cbow, diagonal, hierarchical_softmax, negative_sampling, skipgram, variant

_KIND = variant.current_variant.kind

input_stages, target_stages = {"skipgram": (skipgram, band), "cbow": (cbow, diagonal)}[_KIND.architecture]
output_stages = {"sgns": negative_sampling, "hierarchical": hierarchical_softmax}[_KIND.objective]
