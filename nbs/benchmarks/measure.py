"""What the benchmark notebooks share."""

import ctypes
import gc
import json
import os
import pickle
import subprocess
import sys
import warnings
from pathlib import Path
from textwrap import dedent
from time import perf_counter, process_time

import numpy as np
import pandas as pd
from scipy import stats

import mgrgcnn as mg
from mgrgcnn.core.files import write_atomically
from mgrgcnn.core.parallel import one_thread

ONE_CORE = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
COHORTS = [
    "alzheimer_csf",
    "arrhythmia",
    "autism_impac",
    "cad_alizadeh",
    "hcc_survival",
    "heart_disease",
    "mi_complications",
    "thyroid_sick",
]


def real_table(name):
    """A table from the folder in MGRGCNN_DATA."""
    return pd.read_csv(next(Path(os.environ["MGRGCNN_DATA"]).glob(f"*/{name}.csv*"))).copy()


def study(key, table, **settings):
    """A study in which nothing failed. It resumes from the folder in MGRGCNN_RESULTS, if that is set."""
    cache = os.environ.get("MGRGCNN_RESULTS")
    with warnings.catch_warnings(action="ignore"):  # in some tables one feature nearly decides the outcome
        result = mg.evaluate(table, folder=cache and Path(cache, key), progress=False, **settings)
    assert result.failures.empty, result.failures
    return result


def remembered(function):
    """A slow function, whose results are kept in the folder in MGRGCNN_RESULTS, if that is set."""
    cache = os.environ.get("MGRGCNN_RESULTS")

    def recall(*arguments):
        path = Path(cache or "", "peers", f"{function.__name__} {arguments}.json")
        if cache and not path.exists():
            write_atomically(path, json.dumps(function(*arguments)).encode())
        return json.loads(path.read_bytes()) if cache else function(*arguments)

    return recall


def scikit_survival(function, *arguments):
    """The result of a function of survival_peers.py, run on one core by the Python in MGRGCNN_SKSURV."""
    command = [os.environ["MGRGCNN_SKSURV"], Path(__file__).with_name("survival_peers.py"), function]
    result = subprocess.run(
        command, input=pickle.dumps(arguments), env=os.environ | ONE_CORE, capture_output=True
    )
    if result.returncode:
        raise RuntimeError(result.stderr.decode())
    return pickle.loads(result.stdout)


def over_cohorts(differences):
    """From paired differences with a row per cohort: each mean, its standard error and 95% interval."""
    mean, error = differences.mean(), differences.sem()
    width = stats.t(len(differences) - 1).ppf(0.975) * error
    return pd.DataFrame(
        {"difference": mean, "standard error": error, "low": mean - width, "high": mean + width}
    )


def hidden(table, share, blocks=False):
    """A cohort with feature cells removed: at random, or one of five runs of columns for each subject."""
    rng, p = np.random.default_rng(0), table.shape[1] - 4
    if blocks:
        gone = np.arange(p) * 5 // p == rng.integers(5, size=(len(table), 1))
    else:
        gone = rng.random((len(table), p)) < share
    return table.mask(np.c_[np.zeros((len(table), 4), bool), gone])


def timed(work):
    """The result of `work()` and the seconds that it took."""
    start = perf_counter()
    return work(), perf_counter() - start


def processor_time(work):
    """The result of `work()` on one core, and the processor seconds that it took."""
    with one_thread():
        start = process_time()
        return work(), process_time() - start


def best_time(work, times=3):
    """The shortest of several runs on one core."""
    with one_thread():
        return min(timed(work)[1] for _ in range(times))


def gigabytes(field):
    """A line of this process's status, on Linux. `VmRSS` is the memory that it holds, and `VmHWM` its peak."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1e6


def cost(work):
    """The seconds that `work()` takes, and the most that it adds to the process's memory."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # so that no call gets the last one's memory for nothing
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again
    before = gigabytes("VmRSS")
    return {"seconds": timed(work)[1], "GB": gigabytes("VmHWM") - before}


def in_new_process(setup, work, facts="{}"):
    """The seconds that `work` takes after `setup`, the process's peak memory, and the dictionary `facts`."""
    program = f"""
import json, time
import mgrgcnn as mg
{dedent(setup)}
start = time.perf_counter()
{dedent(work)}
seconds = time.perf_counter() - start
from measure import gigabytes
print(json.dumps(dict(seconds=seconds, peak_GB=gigabytes("VmHWM")) | dict({facts})))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return json.loads(result.stdout.splitlines()[-1])
