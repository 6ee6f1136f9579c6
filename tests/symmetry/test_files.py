import pandas as pd
import pytest

import symprobe
from symprobe import SymprobeError


def test_the_command_writes_a_file_that_generators_takes(command, tmp_path):
    printed = command("discover", "CartPole-v1", "--out", "pole")
    assert "the group is C2" in printed and "It holds exactly" in printed
    table = pd.read_csv(tmp_path / "pole" / "symmetries.csv")
    assert table.to_numpy().tolist() == [
        *([1, "observation", n, n, -1] for n in range(4)),
        [1, "action", 0, 1, 1],
        [1, "action", 1, 0, 1],
    ]
    assert symprobe.verify("CartPole-v1", generators=tmp_path / "pole" / "symmetries.csv") is None
    table[:4].to_csv("half.csv", index=False)
    assert "It does not hold" in command("discover", "CartPole-v1", "--generators", "half.csv")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("observation", 4, 4, -1), "'4' is not one of the observation's numbers, 0 to 3"),
        (("observation", 0, 1, 1), "List both directions"),
        (("observation", 0, 0, 2), "Write 1 or -1"),
        (("action", 0, 0, -1), "sign to a discrete action"),
        (("state", 0, 0, 1), "write observation or action"),
    ],
)
def test_a_bad_table_of_generators_names_its_fault(row, message):
    table = pd.DataFrame([row], columns=["kind", "from", "to", "sign"])
    with pytest.raises(SymprobeError, match=message):
        symprobe.verify("CartPole-v1", generators=table)
