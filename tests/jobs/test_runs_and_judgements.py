"""A ranking whose grades are in another file, against trec_eval, with every judged query counted as -c does."""

import math

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from scipy import stats
from sklearn.metrics import roc_auc_score

import streameval as se
from streameval.jobs import gathering

JOIN = {"actual": "grade", "group": "query", "id": ["query", "doc"]}
NAMES = {"map": "map", "mrr": "recip_rank", "map@3": "map_cut_3", "ndcg@3": "ndcg_cut_3", "recall@3": "recall_3"}
NAMES |= {"precision@3": "P_3", "hit_rate@3": "success_3"}


def sampled(seed, queries, share):
    rng = np.random.default_rng(seed)
    rows = pd.MultiIndex.from_product([queries, list("abcdefghij")], names=["query", "doc"]).to_frame(index=False)
    rows = rows.sample(frac=share, random_state=seed)
    return rows.assign(score=rng.permutation(len(rows)) / 1.0, grade=rng.choice([-1, 0, 0, 1, 2], len(rows)))


# Queries 0 to 2 have no judgements, and 30 to 33 no results.
RUN = sampled(0, range(30), 0.6).drop(columns="grade")
QRELS = sampled(1, range(3, 34), 0.5).drop(columns="score")


def trec_eval(run):
    """Each metric's value for each judged query."""

    def nested(rows, value):
        return {str(key): dict(zip(part.doc, part[value].tolist(), strict=True)) for key, part in rows.groupby("query")}

    asked = {"map", "recip_rank", "map_cut.3", "ndcg_cut.3", "recall.3", "P.3", "success.3"}
    judged = nested(QRELS, "grade")
    found = pytrec_eval.RelevanceEvaluator(judged, asked).evaluate(nested(run, "score"))
    values = {ours: np.array([found.get(key, {}).get(name, 0) for key in judged]) for ours, name in NAMES.items()}
    return values | {"mrr@3": values["mrr"] * (values["mrr"] >= 1 / 3)}


def scored(run=RUN, qrels=QRELS, accumulator=None, **more):
    return se.evaluate(run, accumulator or se.RankingAccumulator(3), prediction="score", labels=qrels, **JOIN | more)


@pytest.mark.parametrize("is_sorted_by_duckdb", [False, True])
def test_every_metric_is_trec_evals(is_sorted_by_duckdb, monkeypatch):
    if is_sorted_by_duckdb:
        monkeypatch.setattr(gathering, "_MAX_HELD_ROWS", 0)
    result = scored()
    flat = result.to_dict(flat=True)
    for name, values in trec_eval(RUN).items():
        assert flat[name] == pytest.approx(values.mean(), rel=1e-12), name
    assert (result.groups, result.groups_without_grades) == (31, 3)
    assert (result.skipped, result.unscored) == ((RUN["query"] < 3).sum(), 0)

    mixed = [part for _, part in RUN.merge(QRELS).groupby("query") if (part.grade > 0).nunique() == 2]
    aucs = [roc_auc_score(part.grade > 0, part.score) for part in mixed]
    assert result.mean_group_auc == pytest.approx(np.mean(aucs))
    assert result.group_auc == pytest.approx(np.average(aucs, weights=list(map(len, mixed))))


def test_an_outer_join_of_ones_own_and_a_column_of_ranks_give_the_same():
    rows = RUN.merge(QRELS, how="outer")
    assert se.RankingAccumulator(3).update(rows.score, rows.grade, group=rows["query"]).compute() == scored()
    ranks = RUN.assign(score=RUN.groupby("query").score.rank(ascending=False))
    assert scored(ranks, accumulator=se.RankingAccumulator(3, higher_is_positive=False)) == scored()


def test_trec_evals_own_formats(cli, tmp_path):
    run = "".join(f"{row.query}\tQ0\t{row.doc}\t1\t  {row.score}\tmine\n" for row in RUN.itertuples())
    lines = [f"{row.query} 0 {row.doc} {row.grade}\n" for row in QRELS.itertuples()]
    (tmp_path / "run").write_text(run)
    (tmp_path / "qrels").write_text("".join(["# from 2024\n", *lines[:5], "# as wide here\n", *lines[5:]]))
    flags = "--format csv --delimiter whitespace --no-header --id 1 --id 3 --group 1 --prediction 5 --actual 4 --json"
    outcome = cli("ranking", tmp_path / "run", "--labels", tmp_path / "qrels", *flags.split(), "--require", "map > 0")
    assert outcome.json["map"] == pytest.approx(trec_eval(RUN)["map"].mean())


def test_the_labels_may_name_the_group_otherwise_or_apart_from_the_id():
    assert scored(qrels=QRELS.rename(columns={"query": "qid"}), label_id=["qid", "doc"]) == scored()
    run, qrels = (rows.assign(pair=rows["query"].astype(str) + rows.doc) for rows in (RUN, QRELS))
    assert scored(run, qrels, id="pair") == scored()


def test_items_that_one_side_lacks_follow_their_query_into_its_slice_and_window():
    def placed(rows):
        return rows.assign(land=rows["query"] % 2, at=np.datetime64("2026-01-01") + rows["query"].to_numpy() % 3, w=2.0)

    blank = se.Windowed(se.Sliced(se.RankingAccumulator(3)), size="1d")
    more = {"accumulator": blank, "by": "land", "time": "at", "weight": "w"}
    expected = trec_eval(RUN)["map"]
    both = scored(placed(RUN), placed(QRELS), **more).overall
    assert [part.result.map for part in both.slices] == pytest.approx([expected[1::2].mean(), expected[::2].mean()])
    assert scored(RUN, placed(QRELS), **more).overall.overall.map == pytest.approx(expected.mean())
    # The queries without results have no time now, so they fail a gate in another way.
    only_run = scored(placed(RUN), QRELS, **more).overall.overall
    assert only_run.map == pytest.approx(expected[:-4].mean())
    assert only_run.unscored == (QRELS["query"] >= 30).sum()


def test_a_default_label_makes_a_query_without_judgements_score_0():
    result = scored(default_label=0)
    assert (result.groups, result.groups_without_grades) == (34, 0)
    assert result.map == pytest.approx(trec_eval(RUN)["map"].sum() / 34)


def test_the_count_of_groups_without_grades_is_saved_and_merged():
    state = se.Sliced(se.RankingAccumulator()).update([[1, 2]] * 3, [[None] * 2] * 2 + [[0, 1]], by=list("abb"))
    result = (se.from_bytes(state.to_bytes()) + state).compute()
    assert [(it.result.groups, it.result.groups_without_grades) for it in result.slices] == [(0, 2), (2, 2)]


def test_an_id_that_is_listed_twice_in_a_group_is_refused(tmp_path):
    (tmp_path / "run.csv").write_text("query,doc,score\n1,a,3\n2,a,3\n1,b,2\n1,,2\n1,,2\n")
    by_doc = {"doc": ["a", "b"], "grade": [0, 1]}
    assert scored(tmp_path / "run.csv", by_doc, id="doc").groups == 2
    with (tmp_path / "run.csv").open("a") as file:
        file.write("1,a,1\n")
    for qrels, more in (by_doc, {"id": "doc"}), ({**by_doc, "query": [1, 1]}, {}):
        with pytest.raises(se.InputError, match=r"line 7: this id is listed twice in its group, first at .*line 2"):
            scored(tmp_path / "run.csv", qrels, **more)


def test_two_runs_are_compared_query_by_query():
    other = sampled(2, range(1, 32), 0.7).drop(columns="grade")
    models = {"baseline": "score", "candidate": "score", "candidate_source": other}
    result = se.compare(RUN, se.RankingAccumulator(3), **models, labels=QRELS, **JOIN)
    old, new = trec_eval(RUN), trec_eval(other)
    for name, entry in result.differences.items():
        if name != "mean_group_auc":
            test = stats.ttest_rel(new[name], old[name])
            assert (entry.baseline, entry.candidate) == pytest.approx((old[name].mean(), new[name].mean())), name
            assert (entry.p_value, *entry.ci) == pytest.approx((test.pvalue, *test.confidence_interval())), name
    assert set(result.differences) == {*old, "mean_group_auc"}
    # Each run has an AUC for other queries.
    assert math.isnan(result.mean_group_auc.p_value)


@pytest.mark.parametrize(("unscored", "code"), [(1, 0), (2, 3)])
def test_the_aucs_do_not_pass_a_ranker_that_scores_nothing_in_some_groups(cli, tmp_path, unscored, code):
    rows = pd.DataFrame({"q": np.arange(200) // 2, "grade": np.arange(200) % 2})
    rows.assign(old=rows.grade, new=rows.grade.where(rows.q >= unscored)).to_csv(path := tmp_path / "rows.csv")
    columns = path, "--actual", "grade", "--group", "q", "--require"
    for rule in "group_auc == 1", "mean_group_auc == 1":
        assert cli("ranking", *columns, rule, "--prediction", "new").code == code
    assert cli("ranking", *columns, "map > 0.9", "--prediction", "new").code == 0
    models = "--baseline", "old", "--candidate", "new"
    assert cli("compare", "ranking", *columns, "mean_group_auc.difference >= 0", *models).code == code


@pytest.mark.parametrize("flags", ["--id q --id d --group q --group land", "--id d --group land"])
def test_a_missed_item_whose_group_the_labels_do_not_say_is_a_missing_prediction(cli, tmp_path, flags):
    (tmp_path / "run.csv").write_text("q,d,score,land\n1,a,2,US\n")
    (tmp_path / "qrels.csv").write_text("q,d,grade\n1,a,1\n1,b,1\n1,c,1\n1,d,1\n")
    files = tmp_path / "run.csv", "--labels", tmp_path / "qrels.csv"
    outcome = cli(
        "ranking", *files, "--prediction", "score", "--actual", "grade", *flags.split(), "--require", "map > 0"
    )
    assert (outcome.code, "is unknown: 3 of 4 rows lack a prediction" in outcome.err) == (3, True)
