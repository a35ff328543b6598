import numpy as np
import pytest

from hemastream.flow.committee.combiner.forest import grow_forest
from hemastream.flow.committee.populations.alpods import NODES, Trees
from hemastream.flow.committee.trust import TrustRule, vote_trust
from hemastream.flow.preparation.events import Events


def two_cases(first, second):
    levels = np.concatenate([first, second]).clip(0, 255).astype(np.uint8)
    weights = np.full(len(levels), 1 / len(first), np.float32)
    return Events(levels, weights, np.array([0, len(first), len(levels)]))


def test_the_first_split_is_the_bayes_threshold_of_the_telling_marker():
    rng = np.random.default_rng(0)
    events = two_cases(rng.normal([90, 80], 20, (9000, 2)), rng.normal([90, 140], 20, (9000, 2)))
    trees = Trees.grow(events, [np.array([0, 1])])
    assert trees.markers[0, 0] == 1
    assert trees.thresholds[0, 0] == pytest.approx(110, abs=4)


def test_each_merged_rule_selects_exactly_its_nodes_events():
    rng = np.random.default_rng(1)
    events = two_cases(rng.normal(120, 20, (3000, 3)), rng.normal(120, 45, (3000, 3)))
    trees = Trees.grow(events, [np.array([0, 1])])
    _, shares = trees.sort(events)
    assert trees.distinct.sum() > 10
    for node in range(NODES):
        inside = events.within(trees.box(0, node)).totals()
        assert inside == pytest.approx(shares[:, 0, node], abs=1e-5)


def test_the_forests_contributions_add_up_and_name_the_telling_input():
    values = np.random.default_rng(2).normal(size=(300, 4))
    forest, _ = grow_forest(values, (values[:, 2] > 0).astype(int), trees=30)
    probabilities, added = forest.predict(np.array([0, 0, 2, 0]))
    assert probabilities[1] > 0.9
    assert added[:, 1].argmax() == 2
    beforehand = forest.probabilities[forest.roots].mean(axis=0)
    assert beforehand + added.sum(axis=0) == pytest.approx(probabilities, abs=1e-5)


def sure_calls(sureness):
    return np.column_stack([1 - sureness, sureness])


def test_confidence_starts_above_the_sureness_at_which_errors_begin():
    sureness = np.linspace(0.9999, 0.98, 200)
    rule = TrustRule.learn(sure_calls(sureness), np.where(np.arange(200) < 100, 1, 0))
    assert rule.degree(np.array([0.0001, 0.9999])) == "confident"
    assert rule.degree(sure_calls(sureness)[105]) == "probable"
    assert rule.degree(np.array([1.0, 0.0])) == "challenging"  # never rightly called


def test_a_short_record_earns_no_confidence_however_good():
    rule = TrustRule.learn(sure_calls(np.full(30, 0.9999)), np.ones(30, int))
    assert rule.degree(np.array([0.0, 1.0])) == "probable"


@pytest.mark.parametrize(
    ("votes", "trust"),
    [
        (0, "confident"),
        (0.2, "probable"),
        (0.5, "challenging"),
        (0.8, "probable"),
        (1, "confident"),
    ],
)
def test_votes_fall_in_the_papers_bins(votes, trust):
    assert vote_trust(votes) == trust
