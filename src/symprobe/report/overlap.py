"""How a task's relations overlap."""

import pandas as pd

from symprobe.report.page import Section


def overlap_section(overlap: pd.DataFrame) -> Section:
    names = (overlap["first"] + " and " + overlap.second).str.removesuffix(" and ")
    shares = {
        "of_all": "of all pairs",
        "of_first": "of the first's",
        "of_second": "of the second's",
    }
    table = overlap[list(shares)].map("{:.1%}".format, na_action="ignore").rename(columns=shares)
    table.insert(0, "pairs", overlap.pairs.map("{:,}".format))
    table.insert(0, "related by", names)
    text = (
        "How many pairs of states each relation holds, and how many two relations share. Where "
        "they share most, a code for one also scores on the other."
    )
    return Section("Overlap between relations", text, table=table, terms=["relation"])
