title: FlowCF's efficiency
claim: FlowCF converges faster, and infers faster, than the other generative models.
runs: [FlowCF, MultiVAE, MacridVAE, RecVAE, DiffRec]
