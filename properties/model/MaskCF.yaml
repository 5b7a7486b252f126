# MaskCF, our own model: one table of item vectors, trained to name the items that were masked out of a history.

embedding_size: ~       # the width of the table; ~ is 4 sqrt(items), rounded up to a multiple of 32
max_embedding_size: 192 # the most that ~ gives. Twice the width takes twice the time, and gains about 1%
temperature: ~          # divides the cosines; ~ is 0.77 / n^0.2 within [0.08, 0.25], n the lesser of users and items
mask_rate: 0.5          # the probability that training masks an item
sampled_items: 3000     # this many other items enter a batch's softmax; ~ sums over all
average_epochs: 2       # score with a running average of the weights over about this many epochs; 0 is none

learning_rate: 0.015
weight_decay: 0.0
stopping_step: 5
