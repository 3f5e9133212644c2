"""The stress run's verdict can fail."""

from tests.stress.judge import Story, wrong_commands, wrong_messages


def test_the_judge_finds_commands_that_ran_unapproved_twice_or_never(tmp_path):
    for name, runs in {"fine": 1, "unasked": 1, "twice": 2}.items():
        (tmp_path / name).write_text("ran\n" * runs)
    turns = [["fine"], ["unasked"], ["twice"], ["never"], ["cut-short", "denied"]]
    story = Story(turns=turns, approved={"fine", "twice", "never", "cut-short"})
    assert [fault.split()[2] for fault in wrong_commands(story, tmp_path)] == ["unasked", "twice", "never"]


def test_the_judge_finds_messages_that_were_lost_cut_or_doubled():
    story = Story(messages={mark: f"{mark} whole" for mark in ("m1", "m2", "m3", "m4")}, discarded=["wxz"])
    said = ["m1\nwhole", "m2 who", "m3 whole", [{"type": "text", "text": "m3 whole"}], "wxz"]
    messages = [{"role": "user", "content": each} for each in said] + [{"role": "assistant", "content": "m4 whole"}]
    faults = ["lost message: m2", "doubled message: m3", "lost message: m4", "sent draft: wxz"]
    assert list(wrong_messages(story, [{"messages": messages}])) == faults
