from podshed.errors import printable


def test_text_cannot_steer_a_terminal():
    assert printable("Žofie\x1b[2J\u202e\n") == r"Žofie\x1b[2J\u202e\n"
