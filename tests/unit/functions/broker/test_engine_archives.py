"""What an engine's `cp` gives is used only if it is whole."""

import tarfile

import pytest

from podshed.functions.broker.engine import archives

FOLDERS = archives.of_folders(["top", "top/a", "top/b"], (1, 1))
FILE = archives.of_file("file", bytes(3000), 0o644, (1, 1))


@pytest.mark.parametrize(
    ("read", "archive", "blocks"), [(archives.folder_in, FOLDERS, 3 + 2), (archives.file_in, FILE, 1 + 6 + 2)]
)
def test_an_archive_that_is_cut_anywhere_before_its_end_is_refused(read, archive, blocks):
    end = blocks * tarfile.BLOCKSIZE
    for length in range(0, end, 128):
        with pytest.raises(archives.CutShort, match="didn't arrive whole"):
            read(archive[:length])
    assert read(archive[:end]) == read(archive)
