# GuidedMaskCF takes the settings of MaskCF.yaml and base/Guided.yaml, with this change.

max_embedding_size: 384 # the most that embedding_size ~ gives
