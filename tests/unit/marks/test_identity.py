import pytest

from podshed.marks.identity import naming_extra, person
from podshed.marks.summary import fold
from tests.unit.pods import at, marks, session

ARN = "arn:aws:sts::111122223333:assumed-role/Admins/ann"


@pytest.mark.parametrize(
    ("extra", "kept"),
    [
        (
            {"accessKeyId": ["ASIA1"], "arn": [ARN], "principalId": ["AROA1"], "sessionName": ["ann"]},
            {"sessionName": "ann", "arn": ARN},
        ),
        ({"oid": ["5f1c"]}, {"oid": "5f1c"}),
        (
            {"iam.gke.io/user-assertion": ["AK5x"], "authentication.kubernetes.io/credential-id": ["JTI=1"]},
            {},
        ),
        ({"sessionname": ["ann", "other"]}, {"sessionName": "ann"}),
        ({"sessionName": [""], "arn": [], "oid": None}, {}),
        ({"username": ["x" * 10_000]}, {"username": "x" * 256}),
    ],
    ids=["eks", "aks", "credentials", "impersonated", "empty", "long"],
)
def test_only_what_names_the_person_is_kept(extra, kept):
    assert naming_extra(extra) == kept


@pytest.mark.parametrize(
    ("user", "shown"), [("admins", "admins (ann)"), ("joann", "joann (ann)"), ("ann", "ann"), (ARN, ARN)]
)
def test_the_persons_name_is_shown_where_the_users_lacks_it(user, shown):
    assert person(user, {"sessionName": "ann", "arn": ARN}) == shown


def test_a_summary_still_names_the_person():
    first = session(user="admins", user_extra={"sessionName": "ann"})
    folded = fold(marks(first, *(session(started=at(seconds=n + 1)) for n in range(64))))
    assert folded.state.summary.users == ("admins", "admins (ann)")
