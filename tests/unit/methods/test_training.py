"""The optimisation loop and the bounded cache of encodings."""

import re
from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch import nn

from methods.checkpoints import Checkpoint
from methods.data.encoding_cache import EncodingCache
from methods.settings import Recipe
from methods.training import lr_factor, make_optimiser, optimise
from methods.workspace import current, working_in


def train(stop_at=None, optimiser="adamw"):
    torch.manual_seed(0)
    model, ran = nn.Sequential(nn.Linear(16, 16), nn.BatchNorm1d(16), nn.Dropout(0.3)), []

    def loss_at(step, rows):
        if step == stop_at:
            raise KeyboardInterrupt
        ran.append(step)
        return (model(torch.randn(8, 16)) - 1).square().mean()

    losses = optimise("test", model, loss_at, Recipe(optimiser=optimiser), steps=10, seed=0)
    return model.state_dict(), losses, ran


@pytest.mark.parametrize("optimiser", ["adamw", "sgd", "muon"])
def test_an_interrupted_run_continues_to_the_same_weights(optimiser, tmp_path, monkeypatch):
    weights, losses, _ = train(optimiser=optimiser)
    monkeypatch.setattr(Checkpoint, "is_due", lambda self: True)
    with working_in(replace(current(), checkpoints=tmp_path)):
        with pytest.raises(KeyboardInterrupt):
            train(stop_at=6, optimiser=optimiser)
        resumed, resumed_losses, ran = train(optimiser=optimiser)
    assert ran == [6, 7, 8, 9]
    assert resumed_losses == losses
    torch.testing.assert_close(resumed, weights, rtol=0, atol=0)


def test_muon_is_torchs_for_matrices_and_adamw_for_the_rest():
    torch.manual_seed(0)
    theirs = deepcopy(ours := nn.Linear(32, 24))
    start = ours.weight.detach().clone()
    recipe = Recipe(optimiser="muon", learning_rate=0.01)
    optimisers = [
        make_optimiser(recipe, ours, ours.parameters()),
        torch.optim.Muon([theirs.weight], 0.01, 0.01, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([theirs.bias], 0.01, (0.9, 0.99), weight_decay=0),
    ]
    for _ in range(3):
        for own, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(ours.bias, theirs.bias)
    # The two approximate the orthogonal matrix with different polynomials.
    steps = [(layer.weight - start).flatten() for layer in (ours, theirs)]
    assert torch.cosine_similarity(*steps, dim=0) > 0.97
    assert (steps[0].norm() / steps[1].norm()).item() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("numbers", [1, 2 * 32 * 24, 2**22])
def test_muon_steps_each_matrix_of_a_batch_as_it_would_alone(numbers, monkeypatch):
    monkeypatch.setattr("methods.muon.BATCH_NUMBERS", numbers)
    torch.manual_seed(0)
    layers = [nn.Linear(32, 24), nn.Linear(24, 32), nn.Linear(32, 24), nn.Linear(32, 24)]
    alone = deepcopy(together := nn.ModuleList([*layers, nn.Conv2d(16, 16, 3)]))
    recipe = Recipe(optimiser="muon", learning_rate=0.01)
    optimisers = [make_optimiser(recipe, model, model.parameters()) for model in (together, *alone)]
    for _ in range(2):
        pairs = zip(together.parameters(), alone.parameters(), strict=True)
        for scale, (own, other) in enumerate(pairs, 1):
            own.grad = scale * torch.randn_like(own)
            other.grad = own.grad.clone()
        with working_in(replace(current(), precision="float32")):
            for optimiser in optimisers:
                optimiser.step()
    torch.testing.assert_close(together.state_dict(), alone.state_dict())


def test_muon_skips_a_step_that_overflowed_in_float16():
    layer, scaler = nn.Linear(16, 16), torch.GradScaler("cpu")
    start = layer.weight.detach().clone()
    optimiser = make_optimiser(Recipe(optimiser="muon"), layer, layer.parameters())
    scaler.scale(layer(torch.full((1, 16), torch.inf)).sum()).backward()
    scaler.step(optimiser)
    assert layer.weight.equal(start)


def test_a_loss_that_is_not_a_number_stops_training():
    model = nn.Linear(1, 1)
    with pytest.raises(FloatingPointError, match="test loss is nan at step 0"):
        optimise("test", model, lambda *_: model.bias.sum() * torch.nan, Recipe(), steps=2, seed=0)


def test_the_rate_warms_up_and_then_follows_a_cosine():
    rates = [lr_factor(Recipe(warmup=0.2), step, 10) for step in (0, 1, 2, 6)]
    assert rates == pytest.approx([0.5, 1, 1, 0.5])


def test_small_sets_get_the_minimum_of_steps():
    recipe = Recipe(epochs=10, min_steps=2000, batch_size=64)
    assert [recipe.steps_for(images) for images in (1020, 115_846)] == [2000, 18_101]


def test_a_memo_computes_each_key_once_and_stays_within_its_bound():
    computed = []

    def square(keys):
        computed.extend(keys)
        return (torch.tensor(keys).float().square(),)

    memo = EncodingCache(square, batch=1, max_bytes=12)
    assert memo([1, 2, 1])[0].tolist() == [1, 4, 1]
    assert memo([2, 3, 4, 5, 6])[0].tolist() == [4, 9, 16, 25, 36]
    assert computed == [1, 2, 3, 4, 5, 6]
    assert memo.rows.currsize == 12


def test_a_memos_rows_do_not_depend_on_what_else_was_asked_for():
    def by_batch_size(keys):
        return (torch.tensor(keys) * 1000 + len(keys),)

    assert (
        EncodingCache(by_batch_size)([7])[0].item()
        == EncodingCache(by_batch_size)(range(20))[0][7].item()
    )


@pytest.mark.parametrize("keep", [0, 0.5, 1])
def test_a_damaged_checkpoint_is_passed_over(keep, tmp_path, monkeypatch):
    weights = train()[0]
    monkeypatch.setattr(Checkpoint, "is_due", lambda self: True)
    with working_in(replace(current(), checkpoints=tmp_path)):
        with pytest.raises(KeyboardInterrupt):
            train(stop_at=6)
        saved = (path := tmp_path / "test.pt").read_bytes()
        tensor = torch.load(path)["tensors"][0].detach().numpy().tobytes()
        path.write_bytes(saved.replace(tensor, bytes(len(tensor)))[: int(keep * len(saved))])
        resumed, _, ran = train()
    assert ran == list(range(10))
    torch.testing.assert_close(resumed, weights, rtol=0, atol=0)


def test_running_out_of_memory_lowers_the_micro_batch_and_keeps_the_batch():
    def fit(room):
        torch.manual_seed(0)
        model, inputs, warnings = nn.Linear(3, 1), torch.randn(12, 3), []

        def loss_at(step, rows):
            if step and rows.stop == 12 and len(inputs[rows]) > room:  # after other passes
                raise torch.OutOfMemoryError
            return (model(inputs[rows]) - 1).square().mean()

        recipe = Recipe(batch_size=12, micro_batch=6, optimiser="sgd", learning_rate=0.1)
        with working_in(replace(current(), warn=warnings.append)):
            return optimise("line", model, loss_at, recipe, steps=4, seed=0), warnings

    (whole, silent), (lowered, warnings) = fit(6), fit(4)
    assert lowered == pytest.approx(whole, rel=1e-5) and not silent
    assert [re.findall(r"\d+", warning) for warning in warnings] == [["3"]]
    with pytest.raises(torch.OutOfMemoryError):
        fit(0)
