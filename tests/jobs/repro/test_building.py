from types import SimpleNamespace

from envlag.config.threads import load_thread
from envlag.jobs.repro.stages import _worth_building


def test_a_cell_that_is_only_held_against_a_skipped_one_is_not_built(tmp_path):
    (tmp_path / "matrix.yaml").write_text("axes: {blas: [mkl, blis, netlib]}\nscenarios: numpy-kernels")
    (tmp_path / "thread.yaml").write_text("""
source: A forum
claims:
  - {id: 1, says: So., scenario: numpy-kernels, cell: mkl, at_most: 1}
  - {id: 2, says: So., scenario: numpy-kernels, cell: blis, against: netlib, at_most: 1}
""")
    thread, matrix = load_thread(str(tmp_path))

    def built(*locked):
        preparation = SimpleNamespace(matrix=matrix, locks=dict.fromkeys(locked))
        return [cell.name for cell in _worth_building(thread, preparation).cells]

    assert built("mkl", "blis", "netlib") == ["mkl", "blis", "netlib"]
    assert built("mkl", "netlib") == ["mkl"]
