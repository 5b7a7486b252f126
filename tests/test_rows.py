"""Sparse rows and dense helpers against plain torch."""

import pytest
import torch
from support import random_rows
from torch.testing import assert_close

from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import dropout, linear, product, tanh_, top_k


@pytest.mark.parametrize("density", [0, 0.05, 0.5, 1])
def test_rows_act_like_their_dense_matrix(density):
    dense = torch.rand(17, 23) * (torch.rand(17, 23) < density)
    rows, table = Rows.from_dense(dense), torch.randn(23, 5, requires_grad=True)
    chosen, columns, left = torch.tensor([3, 3, 0, 16]), torch.tensor([1, 4, 22]), torch.randn(17, 5)
    assert_close(rows.T.dense(), dense.T)
    assert_close(rows[chosen].dense(), dense[chosen])
    assert_close(rows[2:9].dense(), dense[2:9])
    assert_close(rows.columns(columns).dense(), dense[:, columns])
    assert_close(rows.where(rows.weights > 0.5).dense(), dense * (dense > 0.5))
    assert_close(rows.contains(torch.arange(17)[:, None], torch.arange(23)), dense > 0)
    assert_close(rows.sampled_product(left, table), (left @ table.T)[dense > 0])
    assert_close(rows @ table, dense @ table)
    assert_close(*(torch.autograd.grad(matrix @ table, table, left) for matrix in (rows, dense)))


def test_pairs_merge_even_past_32_bit_keys():
    users, items = torch.tensor([99_999, 5, 99_999, 5]), torch.tensor([70_000, 1, 70_000, 0])
    rows = Rows.from_pairs(users, items, 100_000, 70_001)
    assert (rows.users.tolist(), rows.items.tolist()) == ([5, 5, 99_999], [0, 1, 70_000])


def test_union():
    first, second = random_rows(9, 30), random_rows(9, 30)
    assert_close(first.union(second).dense(), torch.maximum(first.dense(), second.dense()))


@pytest.mark.parametrize("n_users", [1, 3, 70])
@pytest.mark.parametrize("n_items", [1, 1201, 300_001])
def test_product_writes_into_a_view(n_users, n_items):
    left, right, out = torch.randn(n_users, 7), torch.randn(n_items, 7), torch.zeros(n_users, n_items + 1)
    product(left, right, out[:, 1:])
    assert_close(out, torch.cat([torch.zeros(n_users, 1), left @ right.T], dim=1))


@pytest.mark.parametrize("shape", [(3, 5, 4), (200, 31, 700), (900, 30, 1), (30_000, 1, 2)], ids=str)
def test_linear_and_its_gradients(shape):
    n_rows, width, n_outputs = shape
    inputs = [torch.randn(size, requires_grad=True) for size in ((n_rows, width), (n_outputs, width), (n_outputs,))]
    found, expected, upstream = linear(*inputs), torch.nn.functional.linear(*inputs), torch.randn(n_rows, n_outputs)
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert_close(*(torch.autograd.grad(each, inputs, upstream) for each in (found, expected)), atol=1e-3, rtol=1e-3)


def test_tanh():
    x = torch.randn(300, 300) * torch.logspace(-4, 3, 300)
    assert_close(tanh_(x.clone()), x.tanh(), atol=3e-7, rtol=0)


@pytest.mark.parametrize(("n_items", "k"), [(30, 30), (3000, 1), (3127, 20), (40_003, 50)])
def test_top_k(n_items, k):
    scores = torch.randn(60, n_items)
    scores[0, -1], scores[1, k:] = 99, -torch.inf
    assert_close(top_k(scores, k), tuple(scores.topk(k)))


def test_dropout_has_the_rate_and_keeps_the_mean():
    kept = dropout(torch.ones(400_001), 0.3)
    assert (kept == 0).float().mean() == pytest.approx(0.3, abs=0.004)
    assert kept.mean() == pytest.approx(1, abs=0.006)


def events_of(rows):
    return list(zip(*(column.tolist() for column in rows.events()), strict=True))


def test_times_go_with_their_entries():
    users, items, times = torch.randint(6, (3, 150), generator=torch.Generator().manual_seed(0))
    times = times.double() + 1.7e9  # float32 would merge them
    rows = Rows.from_pairs(users, items, 7, 6, times)
    events = sorted(set(zip(users.tolist(), items.tolist(), times.tolist(), strict=True)))
    assert events_of(rows.to("cpu")) == events_of(rows.union(rows)) == events
    assert events_of(rows[2:4]) == events_of(rows[torch.tensor([2, 3])])
    assert events_of(rows[2:4]) == [(user - 2, item, time) for user, item, time in events if user in (2, 3)]
    assert events_of(rows.columns(torch.tensor([4]))) == [(user, 0, time) for user, item, time in events if item == 4]
    assert events_of(rows.between(1.7e9 + 1, 1.7e9 + 2)) == [event for event in events if event[2] == 1.7e9 + 2]
    assert events_of(rows.earliest()) == sorted({event[:2]: event for event in reversed(events)}.values())
    assert rows.untimed.times is None
    assert events_of(rows[6:7]) == []


def test_an_event_with_no_time_is_now():
    zeros, items = torch.zeros(2, dtype=torch.int64), torch.tensor([0, 1])
    rows = Rows.from_pairs(zeros, items, 1, 3, torch.tensor([5, torch.nan]))
    rows = Rows.from_pairs(zeros, 2 * items, 1, 3).union(rows)
    assert events_of(rows) == [(0, 0, 5), (0, 0, torch.inf), (0, 1, torch.inf), (0, 2, torch.inf)]
    assert events_of(rows.stamped()) == [(0, 0, 5), (0, 1, 5), (0, 2, 5)]
