"""Replacing one part of a model, and what then becomes of its shortcuts and its saved form."""

import dataclasses
from dataclasses import dataclass

import oracles
import pytest
import torch
from support import core_model, random_rows
from torch import nn
from torch.testing import assert_close

from recbole_gencf import UserError, models
from recbole_gencf.core import shortcuts
from recbole_gencf.core.catalogue import MODELS, GuidedStageCF
from recbole_gencf.core.flowcf import CFlowCF, FlowCF
from recbole_gencf.core.guidance import Guided
from recbole_gencf.core.saving import restored, saved_form
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.core.stagecf import StageCF
from recbole_gencf.core.updating import updated
from recbole_gencf.models.properties import lineage, model_defaults
from recbole_gencf.settings.rules import checked, positive


class Linear(nn.Module):
    def __init__(self, n_items):
        super().__init__()
        self.layer = nn.Linear(n_items, n_items)

    def forward(self, x, t):
        return self.layer(nn.functional.normalize(x)) + t[:, None]


def own(parent, **parts):
    return type(f"My{parent.__name__}", (parent,), parts | {"__module__": __name__})


def linear_network(self):
    return Linear(self.n_items)


def doubled(self, x, report):
    return 2 * x


# A model, a part, its replacement, and the shortcuts that step aside.
CASES = [
    (FlowCF, "prior", lambda self, x_1: x_1.roll(1, 0), {"sparse input"}),
    (CFlowCF, "path", lambda self, x_0, x_1, t: x_0.lerp(x_1, t**2), {"sparse input"}),
    (FlowCF, "objective", lambda self, prediction, x_1, t: (prediction - x_1).abs().mean(), {"training"}),
    (FlowCF, "predict", lambda self, x_t, t: self.network(x_t, t[:, 0]).sigmoid(), {"training", "scoring"}),
    (FlowCF, "make_network", linear_network, {"training", "scoring"}),
    (CFlowCF, "step", lambda self, x_t, v_t, x: x_t, {"scoring"}),
    (FlowCF, "sampler", doubled, {"scoring"}),
    (StageCF, "decay", lambda self, elapsed: 1 / (1 + elapsed), {"training"}),
    (StageCF, "path", lambda self, r, t, affinity: r * 100, {"training"}),
    (StageCF, "objective", lambda self, z, r, *_: -(r * z.log_softmax(1)).mean(), {"training"}),
    (StageCF, "make_network", linear_network, {"training", "scoring"}),
    (StageCF, "sampler", doubled, {"scoring"}),
]
PLAIN = {"dropout": 0, "input_dropout": 0, "sampled_items": None}


def gradients(model, rows, dense=False):
    torch.manual_seed(1)
    return oracles.gradients(model.dense_loss(rows.dense()) if dense else model.loss(rows), model)


@pytest.mark.parametrize(("parent", "part", "code", "aside"), CASES, ids=[f"{c[0].__name__}.{c[1]}" for c in CASES])
def test_a_replaced_part_takes_effect_and_the_log_says_what_stepped_aside(parent, part, code, aside, caplog):
    rows = random_rows(30, 40)
    model = core_model(own(parent, **{part: code}), rows, **PLAIN)
    assert {message.split("the ")[1].partition(" shortcut")[0] for message in caplog.messages} == aside
    assert all(f"its own {part}" in message for message in caplog.messages)
    if aside != {"scoring"}:
        assert_close(gradients(model, rows), gradients(model, rows, dense=True), atol=1e-5, rtol=1e-4)
    assert_close(model.scorer()(rows), model.frozen().sampler(rows.dense(), lambda *_: None), atol=1e-4, rtol=1e-4)
    assert (type(model.scorer()) is Scorer) == ("scoring" in aside)

    form = saved_form(model)
    assert form.model == (f"test_parts:My{parent.__name__}" if "scoring" in aside else parent.__name__)
    if "scoring" in aside:
        with pytest.raises(UserError, match=f"--model={form.model}"):
            restored(form, 40)
    assert_close(restored(form, 40, type(model) if "scoring" in aside else None).scorer()(rows), model.scorer()(rows))


@pytest.mark.parametrize("model_class", MODELS.values())
def test_the_shortcuts_are_on_by_default_and_a_setting_turns_them_off(model_class, caplog):
    entry = shortcuts._entry(core_model(model_class, random_rows(20, 30)).base).shortcuts
    assert entry.checksum == shortcuts.checksum(entry.sources), "test the shortcuts, then give them this checksum"
    for on in (True, False):
        model = core_model(model_class, random_rows(20, 30), shortcuts=on).base
        assert [shortcuts.find(model, role) is not None for role in ("training", "scoring")] == [on, on]
    assert not caplog.messages


def test_an_edit_of_the_shipped_code_or_a_patch_is_noticed(monkeypatch, caplog):
    rows = random_rows(20, 30)
    with monkeypatch.context() as patch:
        patch.setattr(FlowCF, "objective", lambda self, prediction, x_1, t: 0 * prediction.sum())
        assert not gradients(core_model(FlowCF, rows), rows).any()
    hooked = core_model(FlowCF, rows)
    hooked.network.register_forward_hook(lambda *call: 0 * call[2])
    assert not hooked.scorer()(rows).any()
    entry = shortcuts.REGISTERED[FlowCF]
    monkeypatch.setitem(shortcuts.REGISTERED, FlowCF, entry)
    shortcuts.register(dataclasses.replace(entry.shortcuts, sources=entry.shortcuts.sources[1:]))
    assert shortcuts.find(core_model(FlowCF, rows), "training") is None
    assert "edited" in caplog.messages[-1]


def test_a_layer_of_another_kind_is_noticed():
    class Gated(nn.Linear):
        def forward(self, h):
            return super().forward(h) * h.sigmoid()

    rows = random_rows(20, 30)
    model = core_model(FlowCF, rows, dims_mlp=[8, 8])
    model.network.layers[0] = Gated(8, 8)
    assert_close(model.scorer()(rows), Scorer(model.frozen())(rows))
    assert_close(gradients(model, rows), gradients(model, rows, dense=True))


def test_a_decay_counts_for_scoring_only_where_the_sampler_uses_it():
    slow = own(StageCF, decay=lambda self, elapsed: 1 / (1 + elapsed))
    assert saved_form(core_model(slow, random_rows(20, 30), sampler="mean")).model == "test_parts:MyStageCF"


def test_a_change_made_in_a_constructor_is_not_saved_as_the_parent():
    class Shallow(FlowCF):
        def __init__(self, n_items, settings):
            super().__init__(n_items, settings)
            self.network.settings = dataclasses.replace(settings, normalize_input=True)

    assert saved_form(core_model(Shallow, random_rows(20, 30))).model.endswith("Shallow")


def test_an_ordinary_saved_model_of_a_subclass_is_updated_only_by_that_class():
    rows, mine = random_rows(20, 30), own(FlowCF, prior=lambda self, x_1: 0 * x_1)
    form = saved_form(restored(saved_form(core_model(mine, rows)), 30))
    training = {"learning_rate": 0.01, "weight_decay": 0, "train_batch_size": 8, "epochs": 2, "seed": 0}
    with pytest.raises(UserError, match="--model=test_parts:MyFlowCF"):
        updated(restored(form, 30), rows, rows, training)
    assert type(updated(restored(form, 30, mine), rows, rows, training)) is mine
    with pytest.raises(UserError, match="not a StageCF"):
        restored(form, 30, StageCF)


class Sharp(FlowCF):
    @dataclass(frozen=True)
    class Settings(FlowCF.Settings):
        sharpness: float = checked(positive, default=2.0)

    def prior(self, x_1):
        return torch.bernoulli(self.frequency.expand_as(x_1) ** self.settings.sharpness)


class GuidedSharp(Guided):
    base_class = Sharp


def test_guidance_wraps_any_model_and_takes_its_defaults():
    assert lineage(GuidedSharp)[-4:] == ["FlowCF", "Sharp", "Guided", "GuidedSharp"]
    defaults = model_defaults(models.adapter_for(GuidedSharp), {"Sharp": {"n_steps": 4}})
    assert [defaults[key] for key in ("sharpness", "n_steps", "s_steps", "guide_rank")] == [2, 4, 2, 256]
    rows = random_rows(40, 30)
    for model_class, saved_as in (
        (GuidedSharp, "GuidedFlowCF"),
        (own(Guided, base_class=CFlowCF), "test_parts:MyGuided"),
    ):
        model = core_model(model_class, rows)
        with pytest.raises(UserError, match="not fitted"):
            saved_form(model)
        model.finish(rows, None)
        assert saved_form(model).model == saved_as
        assert_close(restored(saved_form(model), 30, model_class).scorer()(rows), model.scorer()(rows))


@pytest.mark.parametrize("wrapper", [GuidedStageCF, models.StageCF, models.GuidedStageCF])
def test_a_part_that_would_never_run_is_refused(wrapper):
    with pytest.raises(UserError, match="objective would never run"):
        own(wrapper, objective=lambda self: None)
    assert own(wrapper, objective=lambda self: None, helper=lambda self: self.objective())
