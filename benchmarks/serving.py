"""Time a trained model's calls beside those of `implicit`'s ALS at equal width, and print a Markdown table.

python -m benchmarks.serving --data_path=dataset --models_dir=trained
"""

import argparse
import itertools
import statistics
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import recbole_gencf

K, CANDIDATES, SAMPLE = 10, 100, 200
BUDGET = 1.0  # seconds for each figure


def trained(dataset, name, options):
    """A model of the preset, which is kept for the next run."""
    folder = options.models_dir / f"{dataset}-{name}"
    if not folder.exists():
        recbole_gencf.fit(dataset=dataset, model=name, data_path=options.data_path, show_progress=False).save(folder)
    return recbole_gencf.load(folder)


def history_matrix(model):
    numbers = {item: number for number, item in enumerate(model.items)}
    rows = [[numbers[item] for item in model.history(user)["item_id"].tolist()] for user in model.users]
    starts = np.cumsum([0, *map(len, rows)])
    ones = np.ones(starts[-1], np.float32)
    return sparse.csr_matrix((ones, np.concatenate(rows), starts), (len(rows), len(numbers)))


class Requests:
    """What both libraries are asked, as row numbers. `users` and `items` are a small random sample.

    `many_users` and `many_items` stand for all of them, and are at most `most`.
    """

    def __init__(self, matrix, most):
        rng = np.random.default_rng(0)
        self.matrix, (n_users, n_items) = matrix, matrix.shape
        users, items = map(rng.permutation, matrix.shape)
        self.users, self.items = users[:SAMPLE].tolist(), items[:SAMPLE].tolist()
        self.many_users, self.many_items = np.sort(users[:most]), np.sort(items[:most])
        self.candidates = rng.integers(n_items, size=(n_users, CANDIDATES))

    def share(self, call):
        """Of all users or items, that the call's batch covers."""
        if call == "similar_items":
            return len(self.many_items) / self.matrix.shape[1]
        return len(self.users if call == "explain" else self.many_users) / self.matrix.shape[0]


def our_calls(model, asked):
    """For each call: a function of a place in the sample, and one for all users or items."""
    user_ids, item_ids = pd.Series(model.users).array, pd.Series(model.items).array
    users, items = user_ids[asked.users].tolist(), item_ids[asked.items].tolist()
    many_users, many_items = user_ids[asked.many_users], item_ids[asked.many_items]
    candidates = item_ids[asked.candidates[asked.many_users].ravel()]
    pairs = pd.DataFrame({"user_id": many_users.repeat(CANDIDATES), "item_id": candidates})
    own = [{user: item_ids[asked.candidates[row]].tolist()} for user, row in zip(users, asked.users, strict=True)]
    return {
        "recommend": (lambda n: model.recommend([users[n]], k=K), lambda: model.recommend(many_users, k=K)),
        "score": (lambda n: model.score(own[n]), lambda: model.score(pairs)),
        "similar_items": (lambda n: model.similar_items([items[n]], K), lambda: model.similar_items(many_items, K)),
        "explain": (lambda n: model.explain(users[n], items[n]), lambda: model.recommend(users, k=1, explain=True)),
    }


def als_calls(width, asked):
    """ALS gets row numbers and ready rows, and gives arrays. It has no call that scores or explains a batch."""
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    matrix, users, items = asked.matrix, asked.users, asked.items
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about BLAS threads while it trains, which is not timed
        als = AlternatingLeastSquares(width, regularization=10, iterations=2, random_state=0)
    with threadpool_limits(1, "blas"):  # implicit has threads of its own
        als.fit(matrix, show_progress=False)
    rows, many, their_rows = [matrix[user] for user in users], asked.many_users, matrix[asked.many_users]

    def score(user):
        return als.item_factors[asked.candidates[user]] @ als.user_factors[user]

    def explain_best():
        best = als.recommend(users, matrix[users], N=1)[0][:, 0]
        return [als.explain(user, matrix, item, N=1) for user, item in zip(users, best, strict=True)]

    return {
        "recommend": (lambda n: als.recommend(users[n], rows[n], N=K), lambda: als.recommend(many, their_rows, N=K)),
        "score": (lambda n: score(users[n]), lambda: list(map(score, many))),
        "similar_items": (lambda n: als.similar_items(items[n], N=K), lambda: als.similar_items(asked.many_items, N=K)),
        "explain": (lambda n: als.explain(users[n], matrix, items[n], N=5), explain_best),
    }


def median_seconds(call, clock):
    """Of as many calls as fit in the budget, and at least one. `call` gets their count."""
    times, end = [], clock() + BUDGET
    for count in itertools.count():
        start = clock()
        call(count)
        times.append(clock() - start)
        if clock() > end:
            return statistics.median(times)


def print_times(dataset, name, calls, asked, clock):
    for call, (one, everyone) in calls.items():
        single = median_seconds(lambda count, one=one: one(count % len(asked.users)), clock)
        whole = median_seconds(lambda _, everyone=everyone: everyone(), clock) / asked.share(call)
        print(f"| {dataset} | {name} | {call} | {1000 * single:.3g} | {whole:.3g} |", flush=True)


def faithfulness(model, users):
    """How often the top-named item's removal lowers a recommended item's score more than a random item's does."""
    rng, wins = np.random.default_rng(0), []
    for user, item in (
        model.recommend(users, k=K).groupby("user_id").sample(random_state=0)[["user_id", "item_id"]].values
    ):
        history = model.history(user)["item_id"].tolist()
        removed = [model.explain(user, item)["item_id"].iloc[0], history[rng.integers(len(history))]]
        rests = {f"without {n}": [each for each in history if each != gone] for n, gone in enumerate(removed)}
        named, random = model.score({name: [item] for name in rests}, rests)["score"]
        wins.append(removed[0] != removed[1] and named < random)
    return np.mean(wins)


def main(words=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--datasets", nargs="+", default=["ml-1m", "gowalla"])
    parser.add_argument("--models", nargs="+", default=["MaskCF", "GuidedMaskCF"])
    parser.add_argument("--data_path", default="dataset")
    parser.add_argument("--models_dir", type=Path, required=True, help="where trained models are kept")
    parser.add_argument("--faithfulness", type=int, metavar="USERS", help="measure that instead, on so many users")
    parser.add_argument("--most", type=int, default=4000, help="users or items in a batch, whose time is scaled up")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for one thread on a busy machine")
    options = parser.parse_args(words)
    clock = time.process_time if options.cpu else time.perf_counter
    columns = ["faithful"] if options.faithfulness else ["call", "one, ms", "all, s"]
    print(f"| data set | model | {' | '.join(columns)} |\n|{' --- |' * (2 + len(columns))}")
    for dataset in options.datasets:
        asked, widths = None, set()
        for name in options.models:
            model = trained(dataset, name, options)
            if options.faithfulness:
                users = pd.Series(model.users).sample(options.faithfulness, random_state=0)
                print(f"| {dataset} | {name} | {faithfulness(model, users):.1%} |", flush=True)
                continue
            asked = asked or Requests(history_matrix(model), options.most)
            print_times(dataset, name, our_calls(model, asked), asked, clock)
            widths.add(model.core.network.item_vectors.shape[1])
        for width in sorted(widths):
            print_times(dataset, f"ALS, width {width}", als_calls(width, asked), asked, clock)


if __name__ == "__main__":
    main()
