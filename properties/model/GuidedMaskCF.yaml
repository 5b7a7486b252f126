# GuidedMaskCF takes the settings of MaskCF.yaml and base/Guided.yaml as they are.
