"""Known answers, and the promised error rates over seeded runs."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

from alsolike.errors import InputError
from alsolike.experiments import plan, report
from alsolike.experiments.inference import Sample, always_valid, cuped, welch
from alsolike.experiments.planning import users_needed

RUNS, LOOKS = 2_000, 20


def table(**arms):
    return pl.concat(pl.DataFrame({"arm": arm, "y": np.array(y, float)}) for arm, y in arms.items())


def buyers(users, rate):
    return np.arange(users) < users * rate


def spending(random, runs, users, sigma, rate=0.05):
    """The moments of a growing arm at each look. Buyers spend a lognormal amount, or 1 if sigma is 0."""
    counts = random.binomial(users // LOOKS, rate, runs * LOOKS)
    batch, amounts = np.arange(runs * LOOKS).repeat(counts), random.lognormal(0, sigma, counts.sum())
    first, second = (np.bincount(batch, amounts**k, runs * LOOKS).reshape(runs, -1).cumsum(1) for k in (1, 2))
    n = users // LOOKS * np.arange(1, LOOKS + 1)
    return Sample(n, first / n, (second - first**2 / n) / (n - 1))


def ever_decided(gap):
    return ((gap.low > 0) | (gap.high < 0)).any(axis=1).mean()


def test_a_sample_ratio_mismatch_blocks_the_verdict():
    result = report(table(a=buyers(5200, 0.1), b=buyers(4800, 0.3)), "a", "y")
    assert result.ratio_p_value == pytest.approx(6.3e-5, rel=0.01)
    assert result.winner is None
    assert result.verdict.startswith("No verdict: sample-ratio mismatch")


def test_an_uneven_split_that_was_planned_is_no_alarm():
    result = report(table(a=buyers(8950, 0.1), b=buyers(1050, 0.3)), "a", "y", weights={"a": 90, "b": 10})
    assert result.ratio_p_value == pytest.approx(0.096, abs=5e-4)
    assert result.verdict.startswith("b beats a.")


def test_an_arm_that_lost_all_its_users_is_a_mismatch():
    result = report(table(a=buyers(500, 0.1), b=buyers(500, 0.5)), "a", "y", weights=dict.fromkeys("abc", 1))
    assert result.table["outcome"].to_list() == ["mismatch"] * 2


def test_a_fixed_horizon_is_welchs_test_corrected_for_several_arms():
    random = np.random.default_rng(0)
    arms = {arm: random.exponential(scale, 300) for arm, scale in zip("abc", (1, 1.2, 3), strict=True)}
    row = report(table(**arms), "a", "y", fixed_horizon=True).table.row(0, named=True)
    known = stats.ttest_ind(arms["b"], arms["a"], equal_var=False)
    assert (row["uncorrected_low"], row["uncorrected_high"]) == pytest.approx(known.confidence_interval(0.95))
    assert (row["low"], row["high"]) == pytest.approx(known.confidence_interval(0.975))
    assert row["p_value"] == pytest.approx(min(2 * known.pvalue, 1))


@pytest.mark.parametrize("sigma", [0, 1.5, 2.5], ids=["conversion", "revenue", "wild revenue"])
@pytest.mark.parametrize("sizes", [(10_000, 10_000), (18_000, 2_000)], ids=["even", "90/10"])
def test_identical_arms_looked_at_20_times_rarely_give_a_winner(sigma, sizes):
    random = np.random.default_rng(1)
    control, treated = (spending(random, RUNS, users, sigma) for users in sizes)
    gap = always_valid(control, treated, (control.users + treated.users) / 20_000)
    assert ever_decided(gap) <= 0.05
    assert ((gap.p_value < 0.05) == ((gap.low > 0) | (gap.high < 0))).all()
    moments = (part for arm in (control, treated) for part in (arm.mean, arm.variance**0.5, arm.users))
    plain = stats.ttest_ind_from_stats(*moments, equal_var=False)
    assert (plain.pvalue < 0.05).any(axis=1).mean() > 0.1  # what looking would otherwise cost


def test_it_also_holds_when_the_same_users_keep_buying_and_cuped_is_on():
    random, users, runs, decided = np.random.default_rng(2), 1_000, 300, 0
    for _ in range(runs):
        habit = random.lognormal(-4, 1, users)
        earlier, spent = random.poisson(LOOKS * habit).astype(float), np.zeros(users)
        moments = []
        for _ in range(LOOKS):
            spent += random.poisson(habit) * random.lognormal(0, 1.5, users)
            adjusted = cuped(spent, earlier)
            moments.append([Sample.of(adjusted[arm::2]) for arm in (0, 1)])
        control, treated = (Sample(*arm) for arm in np.transpose(moments, (1, 2, 0)))
        decided += (always_valid(control, treated, 1).p_value < 0.05).any()
    assert decided / runs <= 0.05


@pytest.mark.parametrize("fixed_horizon", [False, True])
@pytest.mark.parametrize("sigma", [0, 1], ids=["conversion", "revenue"])
def test_the_planned_sample_has_the_promised_power(sigma, fixed_horizon):
    random, visitors, rate, lift = np.random.default_rng(3), 100_000, 0.05, 0.3
    history = pl.DataFrame(
        {
            "user": np.arange(visitors),
            "item": "mug",
            "event": np.where(buyers(visitors, rate), "purchase", "view"),
            "price": np.resize(stats.lognorm(1).ppf((np.arange(5000) + 0.5) / 5000), visitors),
            "timestamp": datetime(2025, 3, 1),
        }
    )
    users = plan(history, lift, "revenue" if sigma else "conversion", fixed_horizon=fixed_horizon).users
    control, treated = (spending(random, RUNS, users // 2, sigma, p) for p in (rate, rate * (1 + lift)))
    gap = welch(control, treated) if fixed_horizon else always_valid(control, treated, 1)
    assert 0.8 <= (gap.low[:, -1] > 0).mean() < 0.97
    assert ((gap.lift_low < lift) & (lift < gap.lift_high))[:, -1].mean() > 0.935


def test_the_sample_size_is_the_textbooks():
    assert users_needed(0.5, 1, [1, 1], 0.8, fixed_horizon=True) == 126  # 63 an arm for half a deviation


def test_a_plan_knows_that_returning_visitors_are_not_new_ones():
    def history(returning):
        days = np.arange(200).repeat(500)
        return pl.DataFrame({"day": days, "n": np.arange(len(days))}).select(
            user=pl.col("n") % 500 if returning else "n",
            item=pl.lit("mug"),
            event=pl.when(pl.col("n") % 10 == 0).then(pl.lit("purchase")).otherwise(pl.lit("view")),
            timestamp=datetime(2025, 1, 1) + pl.col("day") * timedelta(days=1),
        )

    fresh, loyal = plan(history(False), 0.2), plan(history(True), 0.2)
    assert (fresh.baseline, fresh.days) == (pytest.approx(0.1), 42)  # 15,913 visitors, at 500 a day
    assert plan(history(False), 0.2, traffic=0.5).days == 84
    assert (loyal.days, loyal.expected_users) == (None, 500)
    assert loyal.verdict.startswith("Traffic is too low ever to tell")
    orders = history(False).filter(event="purchase")
    with pytest.raises(InputError, match="--daily-visitors"):
        plan(orders)
    assert plan(orders, 0.2, daily_visitors=500).baseline == pytest.approx(0.1, rel=0.05)


def test_earlier_spend_narrows_the_interval_around_the_true_effect():
    random = np.random.default_rng(4)
    earlier = random.normal(10, 2, 4_000)
    y = earlier + random.normal(0, 1, 4_000)
    users = table(a=y[:2000], b=y[2000:] + 0.2).with_columns(earlier=earlier)
    plain, adjusted = (report(users, "a", "y", covariates={"y": x}).table for x in (None, "earlier"))
    assert adjusted["low"][0] < 0.2 < adjusted["high"][0]
    widths = [rows["high"][0] - rows["low"][0] for rows in (plain, adjusted)]
    assert widths[1] / widths[0] == pytest.approx(5**-0.5, rel=0.05)


def test_a_winner_that_harms_a_guardrail_comes_with_a_warning():
    users = table(a=buyers(1000, 0.1), b=buyers(1000, 0.3)).with_columns(returns="y", revenue="y")
    verdict = report(users, "a", "y", guardrails=["returns", "revenue"]).verdict
    assert "Beware: With b, returns is higher" in verdict
    assert "revenue" not in verdict


@pytest.mark.parametrize(("a", "b"), [([0, 0, 0, 1], [9, 9, 9, 8]), ([0] * 500, [0] * 500), ([1], [2])])
def test_a_handful_of_users_or_no_sales_decides_nothing(a, b):
    assert report(table(a=a, b=b), "a", "y").verdict.startswith("Too early")


@pytest.mark.parametrize("sigma", [0, 1.5, 2.5], ids=["conversion", "revenue", "wild revenue"])
@pytest.mark.parametrize("sizes", [(10_000, 10_000), (18_000, 2_000)], ids=["even", "90/10"])
@pytest.mark.parametrize("lift", [0, 0.3])
def test_a_fixed_horizons_interval_holds_the_truth(sigma, sizes, lift):
    random, truth = np.random.default_rng(1), 0.05 * lift * np.exp(sigma**2 / 2)
    arms = (
        spending(random, RUNS, n, sigma, p) for n, p in zip(sizes, (0.05, 0.05 * (1 + lift)), strict=True)
    )
    gap = welch(*(Sample(*(part[..., -1] for part in arm)) for arm in arms))
    chance = 2 * (0.05 * 0.95 / RUNS) ** 0.5 if lift else 0  # of the simulation itself
    assert ((gap.low > truth) | (gap.high < truth)).mean() <= 0.05 + chance


def test_each_row_says_which_interval_is_corrected():
    result = report(table(a=buyers(500, 0.1), b=buyers(500, 0.2), c=buyers(500, 0)), "a", "y")
    assert result.table["correction"].str.contains("^low, high.* for 2 comparisons.* uncorrected_low").all()
    assert "corrected for 2 comparisons" in result.verdict
    assert result.table["lift_low"].min() == -1
