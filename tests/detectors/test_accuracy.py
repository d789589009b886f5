"""Accuracy on the sample data must not fall. The figures are those of docs/accuracy.md."""

import json

import pytest


def figures(cli, shared, name, *flags):
    return json.loads(cli("evaluate", shared / "data" / name, "--json", *flags).stdout)


@pytest.mark.parametrize(
    ("name", "flags", "ap"),
    [
        ("scenes-test", [], 0.908),
        ("mit-cmu-test", [], 0.959),
        ("cmu-rotated-test", ["--alter", "mirror"], 0.99),
        ("mit-cmu-test", ["--paper"], 0.937),
        ("school-test", ["--detector", "heads"], 0.925),
        ("mall-test", ["--detector", "heads"], 0.548),
        ("school-test", ["--detector", "heads", "--paper"], 0.71),
    ],
)
def test_the_shipped_models_keep_their_accuracy(cli, shared, name, flags, ap):
    assert figures(cli, shared, name, *flags)["ap"] > ap - 0.01


@pytest.mark.parametrize(
    ("name", "ap", "recall"),
    [
        ("scenes-test", 0.934, 0.747),
        ("cmu-rotated-test", 0.961, 0.874),
        ("mall-test", 0.483, 0.130),
        ("school-test", 0.590, 0.154),
    ],
)
def test_the_scorer_reproduces_the_published_figures_of_yunet(cli, shared, name, ap, recall):
    found = figures(cli, shared, name, "--detector", "yunet", "--model", shared / "peers/yunet_s.onnx")
    assert (found["ap"], found["recall_at_10_false"]) == pytest.approx((ap, recall), abs=0.01)
