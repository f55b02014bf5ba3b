import pyarrow.parquet as pq

from pipeline.cli.demo import FILE, MESSAGES


def test_the_demo_on_the_tiny_preset(protoedit, tmp_path):
    shown = protoedit("demo", "--home", tmp_path, "--preset", "tiny", "--set", "corpus.max_words=3")
    assert pq.read_metadata(tmp_path / "crawl" / FILE).num_rows == 131_569
    assert all(text in shown for text in (*MESSAGES, "edit-n-rerank", "control-echo", "prototype"))
    assert "sentence encoder: none" in shown
    assert protoedit("demo", "--home", tmp_path) == shown
