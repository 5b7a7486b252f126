# Yelp2018 under the StageCF paper's protocol: LightGCN's split, with 10% of the training rows drawn for validation.

benchmark_filename: [train, test]
valid_ratio: 0.1
load_col: {inter: [user_id, item_id]}
metrics: [Recall, NDCG]
topk: [10, 20, 50]
valid_metric: Recall@20
stopping_step: 5
valid_users: 6000

model_settings:
  StageCF:
    dims_mlp: [1000]
    train_batch_size: 1024
    learning_rate: 0.002
    weight_decay: 0.00002
    sampled_items: 3000
    gamma: 1.0
  FlowCF: &flow
    epochs: 55  # validation still gains a little after this
    dims_mlp: [600]
    train_batch_size: 2048
    learning_rate: 0.002
    weight_init: spectral
    average_epochs: 2
    normalize_input: True
    input_dropout: 0.5
    dropout: 0.0
  GuidedFlowCF: *flow
