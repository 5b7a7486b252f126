# What `train`, `tune` and `compare` apply to every model alike, below a data set's preset and your own settings.

metrics: [Recall, NDCG]
topk: [10, 20]
valid_metric: NDCG@10

clean_data: True        # keep ids such as NA as text, merge repeated rows, and apply filters to given splits too
valid_ratio: 0.1        # the share of training rows that validates, when a data set has only train and test parts
valid_users: ~          # validate on a fixed sample of this many users; the test always uses all
refit: False            # before the test, train again on training plus validation rows, for the chosen epochs
train_on_all: False     # after the test, train the saved model on all rows, for deployment
save_histories: True    # keep users' ids and histories in the saved model
model_dir: ~            # where the saved model goes (default: beside the checkpoint)
natural_noise: False    # add the rows that val_interval removed to the training and validation rows
random_noise: 0.0       # add this share of random false positives to the training rows
nproc: 1                # train in this many processes, one GPU each
model_settings: ~       # settings for single models, by name, below those given for all
