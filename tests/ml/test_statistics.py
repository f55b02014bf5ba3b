import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from ml.evaluation import comparison, formulas
from ml.evaluation.comparison import Comparison
from ml.evaluation.judge import Judge
from ml.evaluation.metrics import METRICS, Metric
from ml.evaluation.relevance import Relevance
from ml.evaluation.statistics import Ratio, estimate, fleiss_kappa
from ml.evaluation.vectors import WordVectors
from ml.pretrained.encoder import encoder_for
from ml.pretrained.hub import ENGLISH, MULTILINGUAL
from tests import made_up


def of_means(dialogues, *columns):
    return [*estimate(dict(enumerate(map(Ratio.mean, columns))), dialogues).values()]


def test_with_a_reply_a_dialogue_the_test_is_the_paired_t_test():
    rng = np.random.default_rng(0)
    first = rng.normal(size=40)
    second = first + rng.normal(0.05, 0.1, size=40)
    one, other = of_means(np.arange(40), first, second)
    expected = stats.ttest_rel(second, first)
    assert np.log((other - one).p) == pytest.approx(np.log(expected.pvalue), rel=0.1)
    assert (other - one).interval == pytest.approx(expected.confidence_interval(), abs=0.002)


def test_intervals_cover_the_truth_when_a_dialogues_replies_are_alike():
    rng, dialogues, covered = np.random.default_rng(0), np.repeat(np.arange(30), 10), []
    samples = rng.normal(size=(500, 30))[:, dialogues] + rng.normal(0, 0.3, (500, 300))
    for labels in dialogues, np.arange(300):
        intervals = [each.interval for each in of_means(labels, *samples)]
        covered.append(np.mean([low < 0 < high for low, high in intervals]))
    assert 0.92 < covered[0] < 0.98
    assert covered[1] < 0.6  # what resampling single replies would give


def test_the_interval_of_distinct_is_as_wide_as_its_spread_over_fresh_samples():
    rng, dialogues = np.random.default_rng(0), np.repeat(np.arange(100), 3)
    samples = [rng.zipf(1.3, (300, 8)).astype(str).tolist() for _ in range(100)]
    ratios = {number: formulas.distinct(each, 1, dialogues) for number, each in enumerate(samples)}
    found = estimate(ratios, dialogues).values()
    error = np.mean([np.ptp(each.interval) for each in found]) / 4
    assert error == pytest.approx(np.std([each.value for each in found]), rel=0.25)


def test_one_dialogue_or_no_difference_proves_nothing():
    one, other = of_means(np.zeros(5), np.zeros(5), np.ones(5))
    assert (one.interval, (other - one).p) == (None, 1)
    (same,) = of_means(np.arange(5), np.arange(5.0))
    assert (same - same).p == 1


def test_fleiss_kappa():
    # Agreement is (1 + 1 + 1/3 + 0) / 4, and chance is (6² + 5² + 1²) / 12².
    counts = np.array([[3, 0, 0], [0, 3, 0], [2, 1, 0], [1, 1, 1], [0, 0, 1], [0, 0, 0]])
    assert fleiss_kappa(counts) == pytest.approx((7 / 12 - 62 / 144) / (1 - 62 / 144))
    assert fleiss_kappa(np.array([[3, 0], [2, 0]])) is None
    assert fleiss_kappa(np.eye(3)) is None


def test_relevance_is_what_a_reply_shares_with_the_reference_beyond_the_context():
    vectors = {"c": [1, 0, 0], "r": [0.6, 0.8, 0], "new": [0, 2, 0], "": [0, 1, 0]}
    vectors |= {"up": [0, 0, 1], "down": [0, 0, -1]}
    relevance = Relevance("", lambda texts: np.array([vectors[t] for t in texts]), ["up", "down"])
    found = relevance(["new", "r", "c", "up", "", "new"], [*"rrrrrc"], [*"cccccc"])
    assert found == pytest.approx([1, 0.8, 0, 0, 0, 0])


def test_the_controls_score_zero_on_relevance(encoder):
    contexts, responses = zip(*made_up.pairs(), strict=True)
    relevance = Relevance.load(str(encoder), responses)
    for control in contexts, responses[::-1], responses[:1] * len(responses):
        assert abs(relevance(control, responses, contexts).mean()) < 0.05
    assert relevance(responses, responses, contexts).mean() > 0.8


@pytest.mark.parametrize(
    ("sentences", "expected"),
    [
        (["What do you think of the café?"] + ["It is fine, and that is all"] * 3, ENGLISH),
        (["你喜欢喝茶吗？", "what do you think of it"], MULTILINGUAL),
        (["Hola, me gusta mucho el cine."], MULTILINGUAL),
    ],
)
def test_the_encoder_suits_the_language(sentences, expected):
    assert encoder_for(sentences) == expected


def test_a_new_row_is_scored_and_tested_in_its_own_direction(monkeypatch):
    def shouting(replies):
        return Ratio.mean(np.array([text.count("!") for text in replies.texts], float))

    monkeypatch.setitem(METRICS, "shouting", Metric("Shouting", "", shouting, direction=-1))
    monkeypatch.setattr(comparison, "COMPARED", ["shouting"])
    judge = Judge(["no"] * 40, np.arange(40), WordVectors.train(pa.chunked_array([["no way"]])))
    said = {"edit-default": "no", "s2sa": "no!", "cvae": "no!!"}
    tables = {
        name: pa.Table.from_pylist([{"reply": text, "fallback": False, "prototype": None}] * 40)
        for name, text in said.items()
    }
    rows = Comparison(judge, tables, {"calm": ["no"] * 40}).rows()
    test = rows["edit-default"]["tests"]["shouting"]
    assert (test["against"], test["difference"], test["verdict"]) == ("s2sa", -1, "better")
    assert rows["s2sa"]["beaten_by"] == {"shouting": ["calm"]}
