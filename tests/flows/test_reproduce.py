import tomllib

import pytest

from helpers import ROOT, rows, stand_in
from hyperqa.flows import api
from hyperqa.flows.summaries import scores
from hyperqa.tasks.answerers.catalog import settings_for
from hyperqa.tasks.experiments.reproduction import Sweep
from hyperqa.warehouse import Warehouse


@pytest.mark.parametrize("name", tomllib.loads((ROOT / "tasks/experiments/published.toml").read_text("utf-8")))
def test_every_table_names_real_settings_and_has_a_figure_per_column(name, warehouse):
    table = Sweep(Warehouse(warehouse), name).table
    for row in table["rows"]:
        settings_for(row["model"], None, "tables", 3, row.get("train", {}).get("settings", {}))
        assert len(row.get("published", table["columns"])) == len(table["columns"])


def test_a_sweep_resumes_and_is_labelled_as_reduced(tmp_path, warehouse):
    source = stand_in("make_kvqa", tmp_path / "kvqa", "--images", 60)
    first = api.reproduce(5, source, warehouse=warehouse, models=["ggnn"], budget=0.02)
    second = api.reproduce(5, source, warehouse=warehouse, models=["ggnn"], budget=0.02, repeats=2)
    runs = rows(
        "SELECT fold, value FROM runs JOIN metrics USING (run_id) WHERE category = '1-hop' ORDER BY fold", warehouse
    )
    one, two = (next(cell for cell in result["cells"] if cell["column"] == "1-hop") for result in (first, second))
    assert [fold for fold, _ in runs] == [0, 1]
    assert (one["mean"], one["spread"], one["published"]) == (runs[0][1], None, 70.4)
    assert two["mean"] == pytest.approx((runs[0][1] + runs[1][1]) / 2) and two["spread"] is not None
    assert "REDUCED RUN" in scores.reproduction(second)
