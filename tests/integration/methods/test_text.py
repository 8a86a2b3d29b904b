"""Captions and prompts, from every source."""

import json
import traceback
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.datasets.dataset import Dataset
from benchmarks.engine.spec import Output
from benchmarks.stages import specs
from benchmarks.stages.requests import read_requests
from benchmarks.stages.text import TEXTS, captioned, write
from benchmarks.suites.pools import PoolPlan
from methods import registry
from methods.data.images import Category, ImageSet
from methods.errors import InputError
from methods.settings import TextModelSettings
from methods.text.captioner import Captioner
from methods.text.captions import phrases, recombine, training_captions, with_class_name
from methods.text.chat import HostedChat
from methods.text.prompt_file import read_prompts
from methods.text.prompts import swap
from methods.text.scenes import ANYWHERE
from methods.text.settings import Endpoint
from methods.text.writer import PATIENCE, usable_lines, write_prompts
from methods.workspace import current, working_in
from tests.helpers.endpoint import KEY, good_lines

ROSE, DAISY = Category("rose", "flower"), Category("oxeye daisy", "flower")
APIS = ["anthropic", "openai"]


@pytest.mark.parametrize(
    ("caption", "named"),
    [
        ("a flower in a flowerpot", "an oxeye daisy in a flowerpot"),
        ("An Oxeye Daisy", "An Oxeye Daisy"),
        ("a bee at work", "a photo of an oxeye daisy, a bee at work"),
        ("", "a photo of an oxeye daisy"),
    ],
)
def test_every_caption_names_its_class(caption, named):
    assert with_class_name(caption, DAISY) == named


def test_the_article_follows_a_swap():
    assert swap("An oxeye daisy by a pond", "oxeye daisy", "flower") == "a flower by a pond"


def test_captions_split_into_phrases_and_never_inside_the_name():
    caption = "a love in the mist next to a 2.5 m wall, surrounded by grass. It rains."
    assert phrases(caption, "love in the mist") == [
        *("a love in the mist", "next to a 2.5 m wall", "surrounded by grass", "It rains")
    ]


def test_recombining_keeps_the_subject_and_samples_the_rest():
    rng = np.random.default_rng(0)
    drawn = [recombine("at dawn, a rose in a vase", "rose", 0.5, rng) for _ in range(200)]
    assert set(drawn) == {
        *("a rose", "a rose, at dawn", "a rose, in a vase"),
        *("a rose, at dawn, in a vase", "a rose, in a vase, at dawn"),
    }


WORDS = st.lists(st.sampled_from([*".,(){}\\İ ", "in ", "a ", "rose", "flower", "{class}"]))


@given(WORDS.map("".join), WORDS.map(lambda parts: "".join(parts).strip()).filter(bool))
def test_any_caption_of_any_class_keeps_the_name(caption, name):
    train = ImageSet((None,), (0,), (caption,), (Category(name, "flower"),))
    assert name in training_captions(train, [0], 0, np.random.default_rng(0), 0.5)[0]


@pytest.mark.parametrize("model", ["blip2", "llava"])
def test_a_captioner_describes_each_image_as_it_would_alone(model, tiny, birds):
    captioner = Captioner(TextModelSettings(model=str(tiny[model])))
    images = [birds.pictures[index].open() for index in (0, 20, 40)]
    captions = captioner(images)
    assert captions == [captioner([image])[0] for image in images]
    assert len(set(captions)) > 1 and not any("Describe" in caption for caption in captions)


def test_the_users_own_captions_win(birds, tmp_path):
    (tmp_path / TEXTS).write_text('["first", "second"]')
    train = replace(birds.subset([0, 1, 2]), captions=("", "mine", ""))
    assert captioned(train, [Output(tmp_path, 0)]).captions == ("first", "mine", "second")


def test_only_descriptions_of_the_class_are_taken_from_a_reply():
    reply = f"""Here are some photos of a rose:
    1. "A **rose** in a vase."
    - A rose   by a wall
    A primrose in the rain.
    A rose.
    I cannot draw a rose for you.
    A rose {"far " * 40}away"""
    assert usable_lines(reply, "rose") == ["A rose in a vase.", "A rose by a wall"]


def test_repeats_are_dropped_and_a_model_that_runs_dry_is_not_asked_for_ever():
    def chat(conversations):
        return ["A rose in a vase.\na ROSE in a vase\nA rose by a wall"] * len(conversations)

    assert write_prompts(chat, [ROSE], [50], 4) == [["A rose in a vase.", "A rose by a wall"]]
    with pytest.raises(RuntimeError, match="no usable prompt for 'oxeye daisy'"):
        write_prompts(chat, [DAISY], [2], 4)


def test_classes_of_one_name_keep_their_own_prompts():
    def chat(conversations):
        birds = ("kind of bird" in turns[-1]["content"] for turns in conversations)
        return [f"A crane by a {'pond' if is_bird else 'dock'}." for is_bird in birds]

    cranes = [Category("crane", "bird"), Category("crane", "machine")]
    assert write_prompts(chat, cranes, [1, 1], 4) == [
        ["A crane by a pond."],
        ["A crane by a dock."],
    ]


def test_8142_classes_are_written_in_full_batches():
    batches = []

    def chat(conversations):
        batches.append(len(conversations))
        return [good_lines(turns[-1]["content"], len(batches)) for turns in conversations]

    classes = [Category(f"species {number}", "plant") for number in range(8142)]
    prompts = write_prompts(chat, classes, [10] * 8142, 256)
    assert {len(set(own)) for own in prompts} == {10} and "species 8141 " in prompts[-1][0]
    assert batches == ([256] * 31 + [206]) * 2


def ask(endpoint, api, out, wanted=12):
    writer = Endpoint(api=api, model="any", url=endpoint.url, concurrency=1, retries=2)
    write(out, specs.WritePrompts(classes=[ROSE], wanted=[wanted], writer=writer))
    return json.loads((out / TEXTS).read_text())[0]


@pytest.mark.parametrize("api", APIS)
def test_endpoints_ride_out_limits_and_bad_replies(api, endpoint, tmp_path):
    endpoint.script = ["limit", "limit", "empty", "null", "other shape", "not json", "cut short"]
    prompts = ask(endpoint, api, tmp_path, wanted=3)
    assert prompts == [f"A rose in place {place}." for place in ("7-0", "8-0", "8-1")]
    assert endpoint.keys == [KEY] * 8


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("script", "status"), [(["refuse"], 401), (["limit"] * 3, 429)])
def test_a_failing_endpoint_loses_no_reply_and_shows_no_key(
    api, script, status, endpoint, tmp_path
):
    endpoint.script = ["good", *script]
    with working_in(replace(current(), checkpoints=tmp_path / "work")):
        with pytest.raises(RuntimeError, match=f"HTTP {status}") as failure:
            ask(endpoint, api, tmp_path)
        assert KEY not in "".join(traceback.format_exception(failure.value))
        assert ask(endpoint, api, tmp_path)[0] == "A rose in place 1-0."
    assert len(endpoint.keys) == len(script) + 2


def hosted(endpoint):
    return HostedChat(Endpoint(api="openai", model="m", url=endpoint.url, concurrency=1))


def test_a_class_that_is_declined_gets_built_in_scenes_and_fails_no_other(endpoint):
    endpoint.script, warnings = ["good", *["decline"] * PATIENCE], []
    with working_in(replace(current(), warn=warnings.append)):
        roses, daisies = write_prompts(hosted(endpoint), [ROSE, DAISY], [2, 2], 4)
    assert roses[0] == "A rose in place 1-0." and "oxeye daisy" in warnings[0]
    assert daisies == [f"a photo of a {{class}} {scene}" for scene in ANYWHERE[:2]]


def test_the_paid_replies_of_a_batch_outlive_a_failure_in_it(endpoint, tmp_path):
    endpoint.script = ["refuse", "good"]
    with working_in(replace(current(), checkpoints=tmp_path)):
        with pytest.raises(RuntimeError, match="HTTP 401"):
            write_prompts(hosted(endpoint), [ROSE, DAISY], [1, 1], 4)
        prompts = write_prompts(hosted(endpoint), [ROSE, DAISY], [1, 1], 4)
    assert prompts == [["A rose in place 3-0."], ["A oxeye daisy in place 2-0."]]


def test_a_url_cannot_smuggle_a_key_into_the_records(configure):
    with pytest.raises(InputError, match="hold no user name") as refusal:
        configure('prompts.endpoint={api="openai", model="m", url="https://me:secret@example.org"}')
    assert "secret" not in str(refusal.value)


@pytest.mark.slow
def test_a_real_small_model_writes_usable_prompts(hub_model, tmp_path):
    writer = TextModelSettings(
        model=hub_model("transformers", "HuggingFaceTB/SmolLM2-135M-Instruct")
    )
    write(tmp_path, specs.WritePrompts(classes=[ROSE, DAISY], wanted=[2, 2], writer=writer))
    for category, prompts in zip(
        (ROSE, DAISY), json.loads((tmp_path / TEXTS).read_text()), strict=True
    ):
        assert len(set(prompts)) == 2 and all(category.name in p.lower() for p in prompts)


def test_prompts_are_used_evenly_and_half_say_the_meta_class(birds, configure, graph, tmp_path):
    (file := tmp_path / "prompts.txt").write_bytes(
        b"\xef\xbb\xbfa {class} on {ice}\r\n\r\n a  {class} at night \r\na {class} on {ice}"
    )
    config = configure(f"prompts.file={file}", "pool.floor=10")
    plan = PoolPlan(graph, config, Dataset(birds, birds), birds, 0)
    prompts = [
        r.prompt
        for r in read_requests(plan.requests(registry.method("sca")).run_here(), birds, 0, 300)
    ]
    assert sum(prompt.endswith("on {ice}") for prompt in prompts[:10]) == 5
    assert {"a avik prima at night", "a bird at night"} <= set(prompts)
    assert sum("a bird " in prompt for prompt in prompts) == pytest.approx(150, abs=25)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "a {class}\na cat", "line 2"),
        ("a.txt", "\n", "holds no prompts"),
        ("a.json", '{"rose": ["a rose"]}', "such as 'oxeye daisy'"),
        ("a.json", '{"rose": "a rose"}', "must look like"),
    ],
)
def test_a_wrong_prompt_file_is_refused_with_the_cause(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_prompts(tmp_path / name, [ROSE, DAISY])
