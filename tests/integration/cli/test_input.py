"""What users type and bring: bad input is refused with its cause, before anything slow loads."""

import pytest

from methods import registry
from methods.errors import InputError
from tests.helpers.commands import command

RUN = ["run", "--suite", "longtail", "--methods", "sca"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--methods", "sca,da-fuson"], "Did you mean 'da-fusion'?"),
        (["--suite", "longtial"], "Did you mean 'longtail'?"),
        (["--dataset", "flowers"], "Did you mean 'flowers102'?"),
        (["--profile", "smok"], "Did you mean 'smoke'?"),
        (["--rebalance", "lsw"], "Did you mean 'lws'?"),
        (["--backbone", "mini-cn"], "Did you mean 'mini-cnn'?"),
        (["--set", "sampling.step=4"], "Did you mean 'sampling.steps'?"),
        (["--set", "sca.adaptor.tokens=4"], "Did you mean 'sca.adapter.tokens'?"),
        (["--set", "backbones.mini-cn.label_smoothing=0"], "Did you mean 'backbones.mini-cnn'?"),
        (["--set", "pool.synthetic_fraction=2"], "less than or equal to 1"),
        (["--set", "backbones.x=3"], "backbones.x"),
        (["--set", "sampling.guidance=nan"], "sampling.guidance"),
        (["--set", "pool.floor"], "key=value"),
        (["--set", "sampling.steps=2", "--methods", "da-fusion"], "leaves no step"),
        (["--seeds", "0-2"], "whole numbers"),
        (["--config", "absent.toml"], "absent.toml cannot be read"),
        (["--dataset", "flowers102", "--data-root", "nowhere"], "lacks jpg"),
        (["--dataset", "waterbirds"], "lacks images.txt; classes.txt"),
        (["--dataset", "cub", "--suite", "ood"], "--dataset aviary or waterbirds"),
        (["--suite", "sweep", "--methods", "mixup"], "makes no images"),
        (["--suite", "quality", "--methods", "mixup"], "makes no images"),
        (["--suite", "vlm"], "needs Qwen2.5-VL"),
        (["--methods", "diffusemix"], "needs InstructPix2Pix"),
        (["--methods", "mine.py"], "file.py:Name"),
        (["--suite", "fewshot", "--backbone", "mini-cnn"], "has random weights"),
        (["--dataset", "."], "is inside"),
    ],
)
def test_bad_input_exits_2_with_one_message(arguments, message, tmp_path):
    code, output, errors, slow = command(tmp_path, *RUN, *arguments)
    assert (code, output, slow) == (2, "", set())
    assert len(errors) == 1 and message in errors[0]


@pytest.mark.parametrize(("argument", "word"), [("--help", "pretrain"), ("list", "difffusion")])
def test_help_and_list_load_nothing_slow(argument, word, tmp_path):
    code, output, errors, slow = command(tmp_path, argument)
    assert (code, errors, slow) == (0, [], set()) and word in output


@pytest.mark.parametrize("name", ["difffusion", "DA_Fusion", " dafusion"])
def test_spellings_of_da_fusion(name, configure):
    assert registry.method(name).name == "da-fusion"
    config = configure(f"{name}.Steps-Per-Class=7")
    assert config.of(registry.method(name)).steps_per_class == 7


def test_set_overrides_the_file_which_overrides_the_profile(configure, tmp_path):
    file = tmp_path / "mine.toml"
    file.write_bytes(b"\xef\xbb\xbf[sampling]\r\nsteps = 5\r\nguidance = 3\r\n")
    sampling = configure("sampling.steps=6", file=file).sampling
    assert (sampling.steps, sampling.guidance, sampling.batch_size) == (6, 3, 64)


@pytest.mark.parametrize("assignment", ["pool.floor=true", "sampling.guidance=true"])
def test_true_is_not_a_number(assignment, configure):
    with pytest.raises(InputError, match=assignment.partition("=")[0]):
        configure(assignment)


@pytest.mark.parametrize("suite", ["sweep", "quality", "ablation"])
def test_a_split_that_depends_on_the_profile_is_not_guessed(suite, tmp_path):
    arguments = ["data", "cub", "--suite", suite, "--save-split", "split.csv"]
    code, output, errors, slow = command(tmp_path, *arguments)
    assert (code, output, slow) == (2, "", set())
    assert len(errors) == 1 and "depends on the profile" in errors[0]
    assert not (tmp_path / "split.csv").exists()
