import pyarrow.parquet as pq

from pipeline.cli.demo import FILE, MESSAGES, PAIRS, _write_corpus


def test_the_demo_on_the_tiny_preset(protoedit, tmp_path):
    whole, home = pq.read_table(_write_corpus(tmp_path / FILE)), tmp_path / "home"
    assert len(whole) == PAIRS
    (home / "crawl").mkdir(parents=True)
    pq.write_table(whole[:1500], home / "crawl" / FILE)  # all of it would take long to encode
    shown = protoedit("demo", "--home", home, "--preset", "tiny")
    assert all(text in shown for text in (*MESSAGES, "edit-n-rerank", "control-echo", "prototype"))
    assert all(text in shown for text in ("Chat, by edit-lm", "771240", "off-topic"))
    assert "sentence encoder: none" in shown
    assert protoedit("demo", "--home", home) == shown
