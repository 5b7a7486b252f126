"""What every model offers to the RecBole adapters and to saved models."""

from __future__ import annotations

from typing import Any, ClassVar

from torch import Tensor, nn

from recbole_gencf.core.scorer import Scorer
from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows


class Recommender(nn.Module):
    """A model of histories. It has no parameters for users, so it scores new ones as well as known ones.

    Construction only allocates. To train, call `prepare`; then `loss` and `after_step` around each step of an
    optimiser; then `finish`. To score, call `scorer`.
    """

    Settings: ClassVar[Any]
    # The methods that a subclass may replace: those that training uses, and those that scoring uses.
    training_parts: ClassVar[tuple[str, ...]] = ()
    scoring_parts: ClassVar[tuple[str, ...]] = ()
    trained_as: str | None = None  # the user's class, where a shipped one stands in for it after loading

    def __init__(self, n_items: int, settings: Any) -> None:
        super().__init__()
        self.n_items = n_items
        self.settings = settings

    @classmethod
    def lineage(cls) -> list[type[Recommender]]:
        """The classes whose defaults this one takes, the most general first."""
        return [each for each in reversed(cls.__mro__) if issubclass(each, Recommender)]

    @classmethod
    def refuse_parts_in(cls, wrapper: type, attribute: str, allowed: tuple[str, ...] = ()) -> None:
        """A part that is written in a class which only wraps this one would never run."""
        parts = {part for owner in cls.lineage() for part in (*owner.training_parts, *owner.scoring_parts)}
        methods = {name: each.__code__ for name, each in vars(wrapper).items() if hasattr(each, "__code__")}
        called = {used for name, code in methods.items() for used in code.co_names if used != name}
        for part in sorted(parts & methods.keys() - called - {*allowed}):
            raise UserError(
                f"{wrapper.__name__}.{part} would never run. Write it in a subclass of the model's definition in "
                f"recbole_gencf.core. Use that class by itself, or name it as {attribute}."
            )

    @property
    def base(self) -> Recommender:
        """The model whose epochs are validated: this one, or the one that it wraps."""
        return self

    @property
    def inference(self) -> str:
        """How scores are made, in a few words, for logs and tables."""
        raise NotImplementedError

    @property
    def finished(self) -> bool:
        """False while `finish` still has work to do."""
        return True

    @property
    def uses_time(self) -> bool:
        """Whether scores depend on the `times` of the histories."""
        return False

    @property
    def repeatable(self) -> bool:
        """Whether it has learned to rank a user's own items too, as those that they may take again."""
        return getattr(self.settings, "repeatable", False)

    def memory_needs(self, n_users: int, batch_size: int) -> dict[str, float]:
        """A lower bound on training's bytes, by the advice that lowers them. It works on the meta device."""
        raise NotImplementedError

    def go_on_from(self, other: Any) -> None:
        """Take the weights and choices of `other`, whose items are this model's first ones."""
        raise NotImplementedError

    def adopt_choices(self, other: Any) -> None:
        """Take what `other` chose on validation rows, for training where there are none."""

    def prepare(self, train: Rows) -> None:
        """Gather statistics from the training rows, and draw the first weights."""
        raise NotImplementedError

    def loss(self, histories: Rows) -> Tensor:
        """The loss of a batch of users. It changes nothing in the model."""
        raise NotImplementedError

    def after_step(self, epoch_share: float) -> None:
        """The optimiser has just taken a step, on this share of the users."""

    def finish(self, train: Rows, valid: Rows | None) -> None:
        """Call this once, after the last epoch."""

    def finish_early(self, train: Rows) -> None:
        """Make an unfinished model whole while it still trains, for a trainer that never calls `finish`."""

    def scorer(self) -> Scorer:
        """The model as it is now, ready to score. Make a new one after the weights change."""
        raise NotImplementedError

    def scores_as(self, shipped: Any) -> bool:
        """Whether no part that scoring uses differs from that of the class `shipped`."""
        raise NotImplementedError

    def scoring_state(self, with_histories: bool) -> dict[str, Tensor]:
        """What a saved model holds of `state_dict`."""
        raise NotImplementedError
