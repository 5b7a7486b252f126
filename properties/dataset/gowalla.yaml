# Gowalla under the StageCF paper's protocol: LightGCN's split, with 10% of the training rows drawn for validation.

benchmark_filename: [train, test]
valid_ratio: 0.1
load_col: {inter: [user_id, item_id]}
metrics: [Recall, NDCG]
topk: [10, 20, 50]
valid_metric: Recall@20
stopping_step: 5
