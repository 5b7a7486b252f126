# GuidedStageCF takes the settings of StageCF.yaml and base/Guided.yaml as they are.
