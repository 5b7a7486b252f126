# Published test figures, which `compare` shows beside its own when a data set is run under its preset.

ml-1m:
  source: &flowcf Liu et al., KDD 2025 (arXiv 2502.07303), Tables 1 and 3.
  models:
    BPR: {recall@10: 0.1764, recall@20: 0.2672, ndcg@10: 0.1924, ndcg@20: 0.2124}
    LightGCN: {recall@10: 0.1859, recall@20: 0.2753, ndcg@10: 0.1849, ndcg@20: 0.2158}
    SGL: {recall@10: 0.1936, recall@20: 0.2900, ndcg@10: 0.2086, ndcg@20: 0.2301}
    CDAE: {recall@10: 0.1703, recall@20: 0.2517, ndcg@10: 0.1870, ndcg@20: 0.2045}
    MultiDAE: {recall@10: 0.1797, recall@20: 0.2667, ndcg@10: 0.1899, ndcg@20: 0.2106}
    MultiVAE: {recall@10: 0.1855, recall@20: 0.2751, ndcg@10: 0.1952, ndcg@20: 0.2160}
    MacridVAE: {recall@10: 0.1775, recall@20: 0.2593, ndcg@10: 0.1903, ndcg@20: 0.2082}
    RecVAE: {recall@10: 0.2049, recall@20: 0.3047, ndcg@10: 0.2146, ndcg@20: 0.2368}
    DiffRec: {recall@10: 0.2055, recall@20: 0.3030, ndcg@10: 0.2208, ndcg@20: 0.2423}
    FlowCF: {recall@10: 0.2157, recall@20: 0.3145, ndcg@10: 0.2320, ndcg@20: 0.2530}
    CFlowCF: {recall@10: 0.2132, recall@20: 0.3107, ndcg@10: 0.2287, ndcg@20: 0.2491}

ml-20m:
  source: *flowcf
  models:
    BPR: {recall@10: 0.1980, recall@20: 0.2918, ndcg@10: 0.1779, ndcg@20: 0.2023}
    LightGCN: {recall@10: 0.2055, recall@20: 0.3020, ndcg@10: 0.1855, ndcg@20: 0.2103}
    SGL: {recall@10: 0.2219, recall@20: 0.3180, ndcg@10: 0.1947, ndcg@20: 0.2247}
    CDAE: {recall@10: 0.2047, recall@20: 0.2998, ndcg@10: 0.2180, ndcg@20: 0.1936}
    MultiDAE: {recall@10: 0.2431, recall@20: 0.3488, ndcg@10: 0.2114, ndcg@20: 0.2399}
    MultiVAE: {recall@10: 0.2472, recall@20: 0.3531, ndcg@10: 0.2134, ndcg@20: 0.2424}
    MacridVAE: {recall@10: 0.2417, recall@20: 0.3399, ndcg@10: 0.2153, ndcg@20: 0.2408}
    RecVAE: {recall@10: 0.2487, recall@20: 0.3538, ndcg@10: 0.2217, ndcg@20: 0.2491}
    DiffRec: {recall@10: 0.2530, recall@20: 0.3516, ndcg@10: 0.2362, ndcg@20: 0.2594}
    FlowCF: {recall@10: 0.2580, recall@20: 0.3585, ndcg@10: 0.2394, ndcg@20: 0.2634}
    CFlowCF: {recall@10: 0.2549, recall@20: 0.3547, ndcg@10: 0.2375, ndcg@20: 0.2611}

amazon-beauty:
  source: *flowcf
  models:
    BPR: {recall@10: 0.0871, recall@20: 0.1259, ndcg@10: 0.0487, ndcg@20: 0.0588}
    LightGCN: {recall@10: 0.1032, recall@20: 0.1482, ndcg@10: 0.0579, ndcg@20: 0.0696}
    SGL: {recall@10: 0.1093, recall@20: 0.1566, ndcg@10: 0.0624, ndcg@20: 0.0746}
    CDAE: {recall@10: 0.0844, recall@20: 0.1285, ndcg@10: 0.0511, ndcg@20: 0.0614}
    MultiDAE: {recall@10: 0.0949, recall@20: 0.1388, ndcg@10: 0.0551, ndcg@20: 0.0666}
    MultiVAE: {recall@10: 0.1009, recall@20: 0.1417, ndcg@10: 0.0583, ndcg@20: 0.0690}
    MacridVAE: {recall@10: 0.1147, recall@20: 0.1524, ndcg@10: 0.0695, ndcg@20: 0.0794}
    RecVAE: {recall@10: 0.1153, recall@20: 0.1584, ndcg@10: 0.0677, ndcg@20: 0.0790}
    DiffRec: {recall@10: 0.1190, recall@20: 0.1570, ndcg@10: 0.0731, ndcg@20: 0.0832}
    FlowCF: {recall@10: 0.1245, recall@20: 0.1633, ndcg@10: 0.0755, ndcg@20: 0.0856}
    CFlowCF: {recall@10: 0.1202, recall@20: 0.1619, ndcg@10: 0.0751, ndcg@20: 0.0859}

gowalla:
  source: &bars >-
    the BARS benchmark for MultiVAE, EASE and LightGCN; ChebyCF's repository; the log of BSL's authors, which stopped on
    the test rows; and, second-hand, SaD (arXiv 2601.09286) and AFGCL (arXiv 2407.19692). All train on all training rows,
    as refit=True does.
  models:
    MultiVAE: {recall@20: 0.1641, ndcg@20: 0.1335}
    EASE: {recall@20: 0.1765, ndcg@20: 0.1467}
    LightGCN: {recall@20: 0.1820, ndcg@20: 0.1547}
    ChebyCF: {recall@20: 0.1941, ndcg@20: 0.1616}
    SaD: {recall@20: 0.1969, ndcg@20: 0.1652}  # second-hand

yelp2018:
  source: *bars
  models:
    MultiVAE: {recall@20: 0.0584, ndcg@20: 0.0450}
    EASE: {recall@20: 0.0657, ndcg@20: 0.0552}
    LightGCN: {recall@20: 0.0653, ndcg@20: 0.0532}
    BSL: {recall@20: 0.0744, ndcg@20: 0.0617}
    AFGCL: {recall@20: 0.0752, ndcg@20: 0.0624}  # second-hand
