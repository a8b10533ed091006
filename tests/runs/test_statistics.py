from itertools import combinations
from random import Random
from statistics import fmean

import pytest
from scipy import stats

from phantom_gym.core.usage import Usage
from phantom_gym.reports.comparison import paired_difference
from phantom_gym.runs.digest import digest
from phantom_gym.runs.intervals import UNIT, board_means, estimate
from phantom_gym.runs.statistics import summarise
from phantom_gym.runs.tables import total_tables
from tests.support.runs import played

TRIALS = 1500


def board(seed, scenario="s"):
    return scenario, seed, b""


def episode(**changes):
    return digest(played())._replace(**changes)


def wins(skill):
    return skill, lambda rng: [float(rng.random() < skill)]


def wins_on_boards_that_differ(rng):
    ease = rng.betavariate(0.4, 0.6)
    return [float(rng.random() < ease) for _ in range(8)]


PLAYERS = {
    "weak": wins(0.1),
    "even": wins(0.5),
    "strong": wins(0.9),
    "graded": (2 / 7, lambda rng: [rng.betavariate(2, 5)]),
    "all or partial": (0.3 * 0.75, lambda rng: [(rng.random() < 0.3) * rng.uniform(0.5, 1)]),
    "clustered": (0.4, wins_on_boards_that_differ),
}


def coverage(truth, sample):
    rng = Random(0)
    intervals = [sample(rng) for _ in range(TRIALS)]
    return fmean(low <= truth <= high for _, low, high in intervals)


@pytest.mark.parametrize("boards", [20, 60])
@pytest.mark.parametrize("name", PLAYERS)
def test_intervals_cover_a_known_skill_about_95_percent_of_the_time(name, boards):
    truth, rollouts = PLAYERS[name]

    def sample(rng):
        scores = [(board(seed), score) for seed in range(boards) for score in rollouts(rng)]
        return estimate(board_means(scores), UNIT)

    assert 0.93 <= coverage(truth, sample) <= 0.98


def test_rollouts_taken_as_boards_would_cover_far_too_little():
    def sample(rng):
        scores = [score for _ in range(20) for score in wins_on_boards_that_differ(rng)]
        return estimate({board(index): score for index, score in enumerate(scores)}, UNIT)

    assert coverage(0.4, sample) < 0.8


def test_the_gap_between_scenarios_is_no_noise():
    skills = {"easy": 0.9, "fair": 0.5, "hard": 0.1}

    def sample(rng):
        boards = [board(seed, name) for name in skills for seed in range(20)]
        return estimate({key: float(rng.random() < skills[key[0]]) for key in boards}, UNIT)

    assert 0.93 <= coverage(0.5, sample) <= 0.98


def test_paired_intervals_cover_a_known_gap():
    base = episode()

    def sample(rng):
        ease = [rng.uniform(0.1, 0.7) for _ in range(30)]
        sides = [
            [
                base._replace(seed=i, score=float(rng.random() < e + edge))
                for i, e in enumerate(ease)
            ]
            for edge in (0.2, 0.0)
        ]
        return paired_difference(*sides).estimate

    assert 0.93 <= coverage(0.2, sample) <= 0.98


def test_an_unbounded_interval_is_students():
    values = [3.0, -1000.0, 12.5, 40.0, 7.0]
    _, *interval = estimate({board(seed): value for seed, value in enumerate(values)})
    assert interval == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_a_clean_sweep_is_not_certainty():
    _, *interval = estimate({board(seed): 1.0 for seed in range(20)}, UNIT)
    assert interval == pytest.approx(stats.binomtest(20, 20).proportion_ci(method="wilson"))


def test_one_board_gives_no_interval():
    (summary,) = summarise([episode(rollout=0), episode(rollout=1, score=0.0)])
    assert summary.score == (0.5, None, None)


def test_errors_are_counted_and_paid_for_but_in_no_mean():
    failed = episode(seed=1, status="error", score=0.0, usage=Usage(cost=0.25, prompt_tokens=7))
    (summary,) = summarise([episode(usage=Usage(cost=0.5)), failed])
    assert (summary.episodes, summary.errors, summary.score.mean) == (1, 1, 1.0)
    assert (summary.cost, summary.prompt_tokens) == (0.75, 7)
    assert summarise([failed])[0].score is None


def test_pass_at_k_agrees_with_counting_every_draw():
    boards = [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]]
    (summary,) = summarise(
        episode(seed=seed, rollout=index, status=("lost", "won")[won], reward=float(won))
        for seed, rollouts in enumerate(boards)
        for index, won in enumerate(rollouts)
    )
    counted = {k: fmean(any(c) for b in boards for c in combinations(b, k)) for k in range(1, 5)}
    assert summary.pass_at_k == pytest.approx(counted)
    assert summary.flat_boards == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("last_board", "k", "pass_at_k"),
    [(["lost"] * 5, 4, 15 / 31), (["lost", "lost", "error", "error"], 2, 7.5 / 31)],
)
def test_pass_at_k_uses_a_k_that_every_board_has(last_board, k, pass_at_k):
    boards = [["won", "lost", "lost", "lost"]] * 15 + [["lost"] * 4] * 15 + [last_board]
    (summary,) = summarise(
        episode(seed=seed, rollout=index, status=status)
        for seed, statuses in enumerate(boards)
        for index, status in enumerate(statuses)
    )
    assert summary.rollouts == max(summary.pass_at_k) == k
    assert summary.pass_at_k[k] == pytest.approx(pass_at_k)
    (table,) = (table for table in total_tables([summary]) if table.title == "Rollouts")
    assert table.rows[0][1:4] == [str(k), "12%", f"{pass_at_k:.0%}"]


def test_mistake_rates_are_shares_of_calls():
    record = played("concentration", "random")
    verdicts = [call["verdict"] for turn in record["turns"] for call in turn["calls"]]
    (summary,) = summarise([digest(record)])
    assert summary.rate("lapse") == verdicts.count("lapse") / len(verdicts) > 0
