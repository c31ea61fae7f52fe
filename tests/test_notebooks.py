from pathlib import Path

import jupytext
import pytest
from matplotlib import pyplot

FOLDER = Path(__file__).parent.parent / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.py"))


def test_the_tour_leads_to_every_other_notebook():
    tour = (FOLDER / "tour.py").read_text(encoding="utf-8")
    assert [path.name for path in NOTEBOOKS if f"({path.name})" not in tour] == ["tour.py"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_holds_no_outputs_and_runs(path):
    notebook = jupytext.read(path)
    assert notebook.metadata["jupytext"]["text_representation"]["format_name"] == "percent"
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert cells and not any(cell.outputs or cell.execution_count for cell in cells)

    # In this process and not in a Jupyter kernel, so that compiled code is shared with the other tests.
    namespace = {"__name__": "__main__"}
    for number, cell in enumerate(cells, 1):
        exec(compile(cell.source, f"<{path.name}, code cell {number}>", "exec"), namespace)

    figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
    assert figures
    for figure in figures:
        figure.draw_without_rendering()
        assert all(ax.has_data() for ax in figure.axes)
