title: FlowCF against its paper's baselines
claim: FlowCF beats every baseline on every metric.
runs: [FlowCF, BPR, LightGCN, SGL, CDAE, MultiDAE, MultiVAE, MacridVAE, RecVAE, DiffRec]
