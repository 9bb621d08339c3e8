import sys

import pytest

from podshed.errors import PodshedError
from podshed.inputs.files import read_file, read_text
from podshed.inputs.programs import Missing, ask
from podshed.inputs.text import decode, text_of


def python(source):
    return [sys.executable, "-S", "-c", source]


def test_a_file_is_read_up_to_its_limit_and_loses_its_bom(tmp_path):
    (tmp_path / "file").write_bytes(b"\xef\xbb\xbf" + b"x" * 1021)
    assert read_text(tmp_path / "file", 1024) == "x" * 1021


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text_is_the_same_in_any_encoding_and_however_it_is_cut(encoding):
    data = "\ufeffé\U0001f600\n".encode(encoding)
    assert text_of(data) == "".join(decode(bytes([byte]) for byte in data)) == "é\U0001f600\n"


def test_a_file_that_is_not_text_is_refused_by_name(tmp_path):
    (tmp_path / "file").write_bytes(b"caf\xe9")
    with pytest.raises(PodshedError, match="can't read the token: it is not plain text"):
        read_text(tmp_path / "file", 1024, "the token")


def test_an_endless_file_is_refused_by_name(tmp_path):
    (tmp_path / "token").symlink_to("/dev/zero")
    with pytest.raises(PodshedError, match="can't read the token: it is larger than 4 KiB"):
        read_file(tmp_path / "token", 4096, "the token")


async def test_a_program_gets_more_input_than_a_pipe_holds_and_need_not_read_it():
    source = "import sys; print(len(sys.stdin.read())); sys.exit('no')"
    assert await ask(python(source), "it", stdin=b"x" * 500_000) == (1, b"500000\n", b"no\n")
    assert await ask(python(""), "it", stdin=b"x" * 500_000) == (0, b"", b"")


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
async def test_a_program_that_never_stops_printing_is_stopped(stream):
    with pytest.raises(PodshedError, match="it printed more than 1 MiB"):
        await ask(python(f"import sys\nwhile True: sys.{stream}.write('x' * 9999)"), "it")


async def test_a_program_that_hangs_or_is_absent_is_named():
    with pytest.raises(PodshedError, match=r"the helper ran for over 0\.1 s"):
        await ask(python("import signal; signal.pause()"), "the helper", seconds=0.1)
    with pytest.raises(Missing, match="can't run the helper: No such file"):
        await ask(["/absent"], "the helper")
