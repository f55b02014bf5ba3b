"""edit-lm as a home's default, through a server of the user's."""

import json
from functools import partial

from tests.lm_servers import completion, serving


def test_a_home_is_built_compared_and_answered_through_its_server(protoedit, home_copy, tmp_path):
    do = partial(protoedit, env={"PROTOEDIT_HOME": str(home_copy)})
    assert "Did you mean 'edit-lm'" in do("run", "--set=replies.system=edit-ml", fails=True)
    with serving(lambda _: completion("Nobody that I know of, I am afraid.")) as server:
        changes = "replies.system=edit-lm", f"lm.url={server.url}", "lm.model=theirs"
        do("run", "report", "responder", "lm_replay", *(f"--set={each}" for each in changes))
        assert json.loads(do("reply", "Who sells owls?", "--json"))["system"] == "edit-lm"
        found = json.loads(do("replay", "--json"))
        reported = json.loads(do("report", "--json"))["edit-plus"]["replay"]
    for each in found, reported:
        assert [*each["systems"]][2:] == ["edit-lm", "lm-prompted", "lm-alone"]
        assert each["shared"]["turns"] == each["systems"]["edit-lm"]["turns"] < each["turns"]
    assert {each["model"] for each in server.asked} == {"theirs"}
    assert "cannot be reached" in do("replay", fails=True)

    do("export", "model", model := tmp_path / "model")
    assert not any(server.url.encode() in f.read_bytes() for f in model.rglob("*") if f.is_file())
