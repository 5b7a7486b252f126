"""The guide: scores that are linear in the history. It is a ridge regression, or on large catalogues a graph filter."""

from dataclasses import dataclass

from torch import Tensor

from recbole_gencf.core.buffers import Resizable
from recbole_gencf.core.graph import leading_eigenvectors, normalised
from recbole_gencf.core.guidance.neighbours import nearest_neighbours
from recbole_gencf.core.guidance.ridge import Ridge, gram_matrix, rescaled, solve
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import block_cells, empty, product, spans

DENSE_ITEMS = 6400  # up to this many items, the ridge is solved


@dataclass(frozen=True)
class Filter:
    """`r D^-p (S + a V (1 - L) V') D^q`, after GF-CF (Shen et al., 2021).

    `S` holds each item's nearest neighbours in the item graph `R~' R~`, whose leading eigenpairs are `V` and `L`.
    """

    low_pass: float  # a
    source_power: float  # p
    target_power: float  # q


class Guide(Resizable):
    """Empty until it is fitted. The large tables are kept in half precision, as they make most of a saved model."""

    degrees: Tensor  # [I]
    neighbours: Tensor  # [I, width]: the columns of S
    weights: Tensor  # [I, width]: its values
    vectors: Tensor  # [I, rank]: V
    values: Tensor  # [rank]: L
    gains: Tensor  # [rank]: a (1 - L)
    source_scale: Tensor  # [I]: D^-p
    target_scale: Tensor  # [I]: D^q
    ridge: Tensor  # [source, target] on a small catalogue, and otherwise empty

    def __init__(self) -> None:
        super().__init__(*Guide.__annotations__)

    @property
    def fitted(self) -> bool:
        return self.gains.numel() > 0

    def fit_graph(self, train: Rows, width: int, rank: int) -> None:
        graph = normalised(train)
        self.degrees = train.item_counts().clamp(min=1).float()
        self.neighbours, weights = nearest_neighbours(graph, width)
        self.values, vectors = leading_eigenvectors(graph, rank, iterations=3)
        self.weights, self.vectors = weights.half(), vectors.half()

    def set_filter(self, settings: Filter) -> None:
        self.gains = settings.low_pass * (1 - self.values)
        self.source_scale, self.target_scale = self.degrees**-settings.source_power, self.degrees**settings.target_power

    def fit_ridge(self, train: Rows, ridge: Ridge) -> None:
        self.ridge = rescaled(solve(gram_matrix(train, ridge.user_power), ridge), self.degrees, ridge).half()


class GuideScorer:
    """A fitted guide, ready to score. Without `low_pass`, the filter leaves out that term, which takes most time."""

    def __init__(self, guide: Guide, low_pass: bool = True) -> None:
        self.guide, self.neighbours, self.weights, self.low_pass = guide, guide.neighbours, guide.weights, low_pass
        self.vectors, self.ridge = guide.vectors.float(), guide.ridge.float()

    def __call__(self, histories: Rows) -> tuple[Tensor, Tensor]:
        """The guide's scores, and `r D^-p S`, which is one step along the graph. Both are `[B, I]`."""
        guide = self.guide
        inputs = histories.with_values(histories.weights * guide.source_scale.index_select(0, histories.items))
        step = self._step(inputs)
        if guide.ridge.numel():
            return histories @ self.ridge, step
        if not self.low_pass:
            return step * guide.target_scale, step
        low_pass = product((inputs @ self.vectors).mul_(guide.gains), self.vectors)
        return low_pass.add_(step).mul_(guide.target_scale), step

    def _step(self, inputs: Rows) -> Tensor:
        scores = empty(len(inputs), inputs.n_items, inputs.device).zero_()
        for part in spans(len(inputs.items), block_cells(scores, arrays=4) // self.weights.shape[1]):
            items = inputs.items[part]
            cells = self.neighbours.index_select(0, items).long().add_(inputs.users[part, None], alpha=inputs.n_items)
            added = self.weights.index_select(0, items).float().mul_(inputs.weights[part, None])
            scores.view(-1).scatter_add_(0, cells.view(-1), added.view(-1))
        return scores
