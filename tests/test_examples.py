from examples import make_desk


def test_the_committed_desk_is_what_the_script_writes(tmp_path):
    make_desk.write(written := tmp_path / "desk.csv", make_desk.tickets())
    assert written.read_text("utf-8") == make_desk.CSV.read_text("utf-8")
