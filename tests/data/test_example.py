import polars as pl

from stsjax.data.example import example


def test_the_example_has_every_task_and_the_whole_range_in_every_domain():
    label = pl.col("label")
    domains = example().group_by("task", "domain", maintain_order=True)
    summary = domains.agg(pl.len(), low=label.min(), high=label.max()).drop("domain")
    assert summary.rows() == [("sts", 40, 0, 5)] * 3 + [("sas", 48, 0, 5)] * 2 + [("asr", 48, 0, 1)] * 2
    assert not example()["text_a", "text_b"].is_duplicated().any()


def test_answers_have_their_questions_and_no_list_opens_with_a_right_candidate():
    assert example().filter(task="sas")["prompt"].unique_counts().to_list() == [12] * 8
    lists = example().filter(task="asr").group_by("group").agg("label")["label"].to_list()
    assert [(len(labels), labels[0], max(labels)) for labels in lists] == [(6, 0, 1)] * 16
