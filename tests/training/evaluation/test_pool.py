import subprocess
import sys

WORK = """
import numpy
from threadpoolctl import threadpool_info

def threads(job):
    return job, [library["num_threads"] for library in threadpool_info()]
"""
MAIN = """
import work
from coldtwin_train.evaluation.pool import run_jobs
print(list(run_jobs("jobs", work.threads, [1, 2, 3], 2)))
"""


def test_each_worker_keeps_to_one_thread_though_numpy_loads_with_its_first_job(tmp_path, monkeypatch):
    """Workers that share the cores with each other's BLAS threads run several times slower."""
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    (tmp_path / "work.py").write_text(WORK)
    done = subprocess.run(
        [sys.executable, "-c", MAIN], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "[(1, [1]), (2, [1]), (3, [1])]"
