"""The guide against dense linear algebra, and its choices."""

import json
from pathlib import Path

import oracles
import pytest
import torch
from safetensors.torch import load_file
from support import core_model, random_rows, train
from torch.nn.functional import normalize
from torch.testing import assert_close

import recbole_gencf
from recbole_gencf.core.catalogue import GuidedFlowCF, GuidedMaskCF
from recbole_gencf.core.guidance import Guided, guide, neighbours, signals
from recbole_gencf.core.guidance.choosing import choose_weight, coordinate_search, fit_reranker
from recbole_gencf.core.guidance.guide import Filter, Guide, GuideScorer
from recbole_gencf.core.guidance.reranker import Reranker
from recbole_gencf.core.guidance.ridge import Ridge
from recbole_gencf.core.guidance.signals import N_FEATURES, Signals
from recbole_gencf.core.maskcf import MaskCF
from recbole_gencf.core.saving import SavedForm, restored
from recbole_gencf.host.checkpoints import read_checkpoint
from recbole_gencf.ops import inverse
from recbole_gencf.ops.rows import Rows


def item_graph(r):
    normalised = r / r.sum(1, keepdim=True).clamp(min=1).sqrt() / r.sum(0).clamp(min=1).sqrt()
    return normalised.T @ normalised


def fitted_guide(rows, settings, width, rank):
    fitted = Guide()
    fitted.fit_graph(rows, width, rank)
    fitted.set_filter(settings)
    return fitted


def with_any_reranker(model):
    model.reranker.fit(torch.randn(50, 20, N_FEATURES), torch.rand(50, 20), steps=5)
    return model


def test_with_no_normalisation_the_ridge_is_ease(either_path):
    r = random_rows(60, 40)
    fitted = fitted_guide(r, Filter(1, 0, 0), 5, 2)
    fitted.fit_ridge(r, Ridge(2, 0, 0, 0))
    assert_close(
        GuideScorer(fitted)(r)[0], r.dense() @ oracles.ease(r.dense(), 2 * r.dense().sum(0).mean()), atol=1e-3, rtol=0
    )


def test_inverting_by_halves(monkeypatch):
    monkeypatch.setattr(inverse, "SMALL", 10)
    matrix = item_graph(random_rows(60, 151).dense()) + 0.1 * torch.eye(151)
    assert_close(inverse.positive_definite_inverse(matrix), matrix.inverse(), atol=1e-4, rtol=0)


@pytest.fixture(params=["cpu", "as a gpu"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(neighbours, "CHUNK_CELLS", 600)  # several blocks
    monkeypatch.setattr("recbole_gencf.core.graph.block_cells", lambda like: 600)
    if request.param != "cpu":
        monkeypatch.setattr(torch.Tensor, "is_cpu", False)
        monkeypatch.setattr(torch.Tensor, "numpy", None)  # nothing goes to the host


@pytest.mark.parametrize("width", [3, 60])
def test_each_item_keeps_its_nearest_neighbours(width, either_path):
    rows = random_rows(50, 60, torch.linspace(0, 0.3, 60))  # some items have no user, and many have few neighbours
    fitted, graph = fitted_guide(rows, Filter(1, 0, 0), width, 2), item_graph(rows.dense()).fill_diagonal_(0)
    weights = fitted.weights.float()
    assert_close(weights.sort(descending=True).values, graph.topk(width).values, atol=1e-3, rtol=0)
    assert_close(weights, graph.gather(1, fitted.neighbours.long()) * (weights > 0), atol=1e-3, rtol=0)


def test_the_filter_follows_its_formula():
    few = random_rows(40, 12, 0.4)  # with 12 items, the eigenvectors are exact
    r, graph = few.dense(), item_graph(few.dense())
    values, vectors = (each[..., -4:] for each in torch.linalg.eigh(graph))
    scale, middle = r.sum(0) ** 0.3, graph.fill_diagonal_(0) + 2 * vectors * (1 - values) @ vectors.T
    found = GuideScorer(fitted_guide(few, Filter(2, 0.3, 0.6), 12, 4))(few)[0]
    assert_close(found, r / scale @ middle * scale**2, atol=2e-3, rtol=0)


@pytest.mark.slow
def test_a_large_catalogue_trains_saves_and_loads(toy, monkeypatch):
    monkeypatch.setattr(guide, "DENSE_ITEMS", 60)
    result = train("GuidedFlowCF", guide_neighbours=20, guide_weight=1, epochs=1)
    assert result["test_result"]["recall@10"] > 0.95
    state = read_checkpoint(result["checkpoint"])["state_dict"]
    assert state["core.guide.weights"].shape == (120, 20)
    assert max(each.numel() for each in state.values()) < 120 * 120 / 4
    assert len(recbole_gencf.load(result["model_dir"]).recommend(["u0"], k=3)) == 3


@torch.no_grad()
def test_the_reranker_only_reorders_the_blends_best_unseen_items():
    rows = random_rows(300, 160).union(Rows.from_dense(torch.arange(300.0)[:, None] > 2 * torch.arange(160) - 20))
    model, r = core_model(GuidedFlowCF, rows), rows.dense()  # the last users have few unseen items, or none
    model.finish(rows, None)
    network = model.base.scorer()(rows) / model.scales[0]
    blend = model.scorer()(rows)
    assert_close(blend, (network + r @ model.guide.ridge.float() / model.scales[1]) / 2)

    reranked = with_any_reranker(model).scorer()(rows)
    before, after = (each.masked_fill(r > 0, -1e9)[:50].topk(100).indices for each in (blend, reranked))
    assert not torch.equal(before, after)
    assert torch.equal(before[0].sort().values, after[0].sort().values)
    assert torch.equal(reranked[r > 0], blend[r > 0])
    assert reranked.isfinite().all()


@torch.no_grad()
def test_the_signals_follow_their_formulas_whoever_else_is_in_the_batch(monkeypatch):
    monkeypatch.setattr(signals, "block_cells", lambda like: 128 * 9 * 7)  # seven users at a time
    rows = random_rows(200, 160, torch.linspace(0, 0.2, 200)[:, None])  # the first users have no item
    model = core_model(GuidedMaskCF, rows, embedding_size=8, guide_neighbours=160)
    model.finish(rows, None)
    blend, items, r = model.scorer(), torch.rand(200, 160).topk(9).indices, rows.dense()
    parts, weights = blend.parts(rows), torch.rand(200, 9)
    found = Signals(*blend.signals(rows, items, weights, parts).unbind(2))

    def relative(scores):
        return (chosen := scores.gather(1, items)) / (chosen.abs().mean(1, keepdim=True) + 1e-12)

    degrees, vectors, table = r.sum(0), model.guide.vectors.float(), model.network.vectors
    graph, cosines = item_graph(r).fill_diagonal_(0), torch.cosine_similarity(table[:, None], table, dim=2)
    step, among = r / degrees**0.3 @ graph, cosines[items[:, :, None], items[:, None]]
    shares = weights.square() / weights.square().mean(1, keepdim=True)
    profiles, log_lengths = normalize(r @ table), r.sum(1).log1p()
    typical, activity = (2 * profiles @ normalize(table).T).exp(), (log_lengths @ r / degrees)[items]
    density = ((8 * cosines).exp() * (1 - torch.eye(160))) @ degrees.sqrt() / degrees.sqrt().sum()

    def near(weights, sharpness):
        return ((r * weights) @ (sharpness * cosines).exp() + 1e-3).log().gather(1, items)

    assert_close(found.log_density, density.log()[items], atol=0.05, rtol=0)  # it is taken over a sample
    assert_close(found.taste, (profiles @ normalize(r.T @ profiles).T).gather(1, items), atol=0.01, rtol=0)  # bytes
    expected = {
        "fine_filter": (r / degrees.sqrt() @ vectors @ vectors.T * degrees.sqrt()).gather(1, items),
        "one_step": relative(step),
        "log_guide_rank": (found.guide[:, :, None] < found.guide[:, None]).sum(2).log1p(),
        "prior": model.network.bias[items],
        "cohesion": ((r * (profiles @ normalize(table).T)).sum(0) / degrees)[items],
        "activity_gap": (activity - log_lengths[:, None]).abs(),
        "near_rare": near(degrees**-0.5, 16),
        "near_isolated": near((-model.audiences.log_density).exp(), 8),
        "near_typical": near(typical, 16),
        "around_typical": near(typical, 4),
        "crowding": ((8 * among).exp() * (1 - torch.eye(9)) * shares[:, None]).sum(2).log1p(),
    }
    assert_close({name: getattr(found, name) for name in expected}, expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("users", "curved"), [(99, False), (300, False), pytest.param(1500, True, marks=pytest.mark.slow)]
)
def test_the_reranker_learns_as_much_as_its_users_can_teach(users, curved):
    features, reranker = torch.randn(users + 500, 10, 4), Reranker(2, 4)
    answer = (-features[..., 3].abs() if curved else features[..., 2] - features[..., 3]).argmax(1)
    fit_reranker(reranker, features[:users], torch.eye(10)[answer[:users]] > 0, torch.ones(users).long())
    assert (reranker.fitted, bool(reranker.outer.any())) == (users > 99, curved)
    assert users == 99 or (reranker(features[users:]).argmax(1) == answer[users:]).float().mean() > 0.7


class Bare(MaskCF):
    """A user's own base model, whose network has no table of item vectors."""

    def make_network(self):
        return BareNetwork(self.n_items, self.n_items)


class BareNetwork(torch.nn.Linear):
    def forward(self, x_t, t):
        return super().forward(x_t)


class GuidedBare(Guided):
    base_class = Bare


@pytest.mark.slow
def test_a_users_own_base_model_gets_a_guide_and_a_reranker_and_is_saved(toy):
    model = recbole_gencf.fit(dataset="toy", model=GuidedBare, epochs=1, learning_rate=1e-6, show_progress=False)
    assert model.result.inference.endswith("reranked")
    assert model.result.test_result["recall@10"] > 0.95  # the network has learned nothing
    model.save("bare")
    assert recbole_gencf.load("bare", model=GuidedBare).recommend(k=3).equals(model.recommend(k=3))


@pytest.mark.parametrize("dense_items", [0, 4096])
@pytest.mark.parametrize(("n_users", "n_items", "density"), [(1, 1, 1), (1, 5, 0.5), (200, 2, 1), (400, 30, 0.02)])
def test_tiny_and_odd_data_gives_finite_scores(n_users, n_items, density, dense_items, monkeypatch):
    monkeypatch.setattr(guide, "DENSE_ITEMS", dense_items)
    rows, valid = random_rows(n_users, n_items, density), random_rows(n_users, n_items, 0.9)  # with repeats
    model = core_model(GuidedMaskCF, rows, embedding_size=4)
    model.finish(rows, valid)
    assert model.scorer()(rows).isfinite().all()
    assert model.scorer()(rows[:0]).shape == (0, n_items)


@pytest.mark.parametrize("kind", ["dense", "pruned"])
def test_a_reranked_model_of_format_1_scores_as_it_did(kind):
    stored = load_file(Path(__file__).parent / "reranked-format-1" / f"{kind}.safetensors")
    r, expected = stored.pop("histories"), stored.pop("scores")
    settings = json.loads((Path(__file__).parent / "reranked-format-1" / "settings.json").read_bytes())
    model = restored(SavedForm("GuidedFlowCF", settings, stored), r.shape[1])
    assert model.inference.endswith("reranked")
    assert_close(model.scorer()(Rows.from_dense(r).with_values(None)), expected, atol=1e-4, rtol=1e-4)


def test_climbing_finds_a_peak_on_either_side():
    assert coordinate_search(lambda x, y: -abs(x - 3) - abs(y), [range(5), range(5)], (1, 2)) == [3, 0]


@pytest.mark.parametrize("informed", [0, 1])
def test_the_blend_leans_to_the_part_that_knows(informed):
    hits, parts = torch.rand(400, 60) < 0.3, torch.rand(2, 400, 60)
    parts[informed] += 0.3 * hits
    weight = choose_weight(*parts, hits, hits.sum(1))
    assert weight >= 0.8 if informed else weight <= 0.2


@pytest.mark.slow
def test_a_refit_keeps_the_choices_and_no_validation_means_the_defaults(toy):
    def choices(**settings):
        state = read_checkpoint(train("GuidedFlowCF", epochs=1, **settings)["checkpoint"])["state_dict"]
        return state["core.ridge"].tolist(), state["core.weight"].item(), state["core.reranker.linear"].tolist()

    defaults = [8, 0.5, 0.3, 0.1], 0.5, [0] * N_FEATURES
    assert choices(refit=True) == choices() != defaults
    assert choices(**{"eval_args.split": {"RS": [0.9, 0, 0.1]}}) == defaults
