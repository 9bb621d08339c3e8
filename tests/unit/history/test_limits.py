import msgspec

from podshed.history.limits import trimmed
from podshed.history.record import PodInfo, RecordSpec
from podshed.marks.changes import Changes


def test_findings_that_have_no_room_become_a_count_and_made_up_containers_push_none_out():
    files = tuple(f"/{number}" + "x" * 100 for number in range(38))
    found = [Changes(f"real-{number}", None, "then", files, 1, ()) for number in range(10)]
    made_up = [Changes(f"a-{number}", "no such container") for number in range(100)]
    changes = trimmed(RecordSpec(PodInfo("web", "1"), changes=(*made_up, *found)), ()).changes
    assert [len(each.files or ()) + each.more_files for each in changes[:10]] == [39] * 10
    assert (changes[0], changes[9].not_known) == (found[0], "the record has no room for its names")
    assert len(msgspec.json.encode(changes)) < 26 * 1024
