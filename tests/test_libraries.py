"""What we assume of libraries, file systems and devices."""

import os
import shutil
import stat
import subprocess
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import joblib._dask
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from joblib import parallel_config

import mgrgcnn as mg
from mgrgcnn.core import parallel
from mgrgcnn.core.files import write_atomically


def test_kernels_run_where_no_cache_is_writable(tmp_path):
    # numba tests a folder by making a file in it. Permissions wouldn't stop a superuser, so fail that call.
    (script := tmp_path / "locked.py").write_text("""
import tempfile
def refuse(*args, **kwargs):
    raise PermissionError
import numba
tempfile.TemporaryFile = refuse
import mgrgcnn as mg
from mgrgcnn.bdmcmc.kernels import kernel
def double(x):
    return 2 * x
double.__module__ = "a_module"
try:
    numba.njit(double, cache=True)
except RuntimeError:
    print(kernel(double)(21), mg.BDMCMC.__name__)
""")
    assert subprocess.check_output([sys.executable, script], text=True).split() == ["42", "BDMCMC"]


def test_a_cached_kernel_follows_a_change_to_its_callee(tmp_path):
    package = tmp_path / "mgrgcnn"
    shutil.copytree(Path(mg.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    header = "from .bdmcmc.kernels import kernel\n"
    (package / "caller.py").write_text(
        f"{header}from .callee import two\n@kernel\ndef four(): return 2 * two()"
    )
    script = "from mgrgcnn.caller import four; print(four(), len(four.stats.cache_hits))"
    for value, printed in [("2", "4 0"), (None, "4 1"), ("20", "40 0")]:
        if value:
            (package / "callee.py").write_text(f"{header}@kernel\ndef two(): return {value}")
        assert (
            subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == printed
        )


def test_the_multiprocessing_backend_gives_the_serial_results(cohort):
    settings = dict(models="random_forest", n_splits=2, progress=False)
    with parallel_config(backend="multiprocessing", n_jobs=2):
        assert list(parallel.run_parallel(pow, [(k, 2) for k in range(19)])) == [k * k for k in range(19)]
        assert os.getpid() not in parallel.run_parallel(os.getpid, [()] * 3)
        study = mg.evaluate(cohort, **settings)
    pd.testing.assert_frame_equal(study.summary(), mg.evaluate(cohort, n_jobs=1, **settings).summary())


def test_a_queue_may_outlast_joblibs_patience(monkeypatch):
    assert joblib._dask.DaskDistributedBackend.__init__.__defaults__[-1] == parallel.JOBLIB_PATIENCE
    monkeypatch.setattr(parallel, "JOBLIB_PATIENCE", 0.2)
    cluster = LocalCluster(
        n_workers=0,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster):
        with parallel_config("dask", wait_for_workers_timeout=0.1), pytest.raises(Exception, match="no worker"):
            list(parallel.run_parallel(abs, [(-1,)]))
        threading.Timer(1, cluster.scale, [1]).start()
        with parallel_config("dask", wait_for_workers_timeout=0.2):
            assert list(parallel.run_parallel(abs, [(-k,) for k in range(6)])) == list(range(6))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    write_atomically(path := tmp_path / "results.csv", b"old").chmod(mode)
    assert write_atomically(path, b"new").read_bytes() == b"new" and stat.S_IMODE(path.stat().st_mode) == mode


def test_graphml_spells_infinity_as_its_schema_does():
    from mgrgcnn.connectivity.comparison import graphml

    graph = nx.Graph([("inf", "nan", {"high": np.inf, "low": -np.inf, "gap": np.nan, "plain": 0.5})])
    root = ElementTree.fromstring(graphml(graph))
    assert [data.text for data in root.iterfind(".//{*}data")] == ["INF", "-INF", "NaN", "0.5"]
    assert list(nx.parse_graphml(graphml(graph).decode())) == ["inf", "nan"]
