"""Folders of tables."""

import pytest

from symprobe import SymprobeError
from symprobe.sources.recordings.files import read_folder


@pytest.mark.parametrize("column", ["tetrode", "Shank ID", "brain_region"])
def test_units_that_are_numbered_anew_at_each_site_are_not_merged(tmp_path, column):
    (tmp_path / "position.csv").write_text("time,x\n0,0\n1,1\n")
    (tmp_path / "spikes.csv").write_text(f"unit,time,{column}\n1,0.1,1\n2,0.2,2\n1,0.3,1\n")
    assert list(read_folder(tmp_path).spikes) == ["1", "2"]
    (tmp_path / "spikes.csv").write_text(f"unit,time,{column}\n1,0.1,1\n2,0.2,2\n1,0.3,2\n")
    with pytest.raises(SymprobeError, match="unit '1' has several values"):
        read_folder(tmp_path)
