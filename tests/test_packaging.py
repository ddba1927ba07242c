import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parent.parent


def test_the_readme_example_runs_from_a_wheel_outside_the_checkout(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "nbs", "_docs", "_proc", "*.egg-info", "__pycache__")
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source], check=True, capture_output=True
    )
    ZipFile(next(tmp_path.glob("dist/*.whl"))).extractall(installed)
    example = re.search(r"``` python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    checks = f"import sys; assert mg.__file__.startswith({str(installed)!r}) and 'nbdev' not in sys.modules"
    checks += "; assert len(mg.datasets.load_pbc()) == 418"
    environment = os.environ | {"PYTHONPATH": str(installed)}
    subprocess.run([sys.executable, "-c", f"{example}\n{checks}"], cwd=tmp_path, env=environment, check=True)
    for name in ["alzheimer_csf", "pbc"]:
        assert (installed / f"mgrgcnn/datasets/{name}.LICENSE").exists()
