# GuidedMaskCF takes the settings of MaskCF.yaml and base/Guided.yaml, with these changes.

max_embedding_size: 384 # the most that embedding_size ~ gives
timed_max_embedding_size: 192  # takes its place in a split by time, where the table is one voice among many
