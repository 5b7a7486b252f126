# Amazon-Beauty under the FlowCF paper's protocol: ratings of 4 or more, 5-core, a random 8:1:1 split of each user's rows.

load_col: {inter: [user_id, item_id, rating]}
val_interval: {rating: "[4,inf)"}
user_inter_num_interval: "[5,inf)"
item_inter_num_interval: "[5,inf)"
normalize_all: False
eval_args: {split: {RS: [0.8, 0.1, 0.1]}, group_by: user, order: RO, mode: full}
metrics: [Recall, NDCG]
topk: [10, 20]
valid_metric: NDCG@10

model_settings:
  FlowCF: &paper {dims_mlp: [600], n_steps: 9, s_steps: 2, train_batch_size: 4096, stopping_step: 10}
  CFlowCF: *paper
  StageCF: {train_batch_size: 512, learning_rate: 0.003, sampled_items: 1024, stopping_step: 5}
