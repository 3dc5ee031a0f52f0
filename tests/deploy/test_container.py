"""What a container does to a process, without a container engine."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cluster import wait_for
from tests.conftest import require

KERNEL = """
from streamocc.arrays import compiled

@compiled
def double(number):
    return 2 * number
"""
OBEY_PERMISSIONS = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
AS_FIRST_PROCESS = ["unshare", "--map-root-user", "--pid", "--kill-child"]


def test_a_read_only_install_uses_its_cached_kernels_and_compiles_the_rest(tmp_path):
    launcher = OBEY_PERMISSIONS if os.geteuid() == 0 else []
    require([name for name in launcher[:1] if not shutil.which(name)])
    (tmp_path / "kernel.py").write_text(KERNEL)

    def run(calls):
        script = f"from kernel import double; print({calls}, len(double.func.stats.cache_hits))"
        command = [*launcher, sys.executable, "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env={"HOME": tmp_path}, text=True)

    assert run("double(2)") == "4 0\n"
    for folder in (tmp_path, tmp_path / "__pycache__"):
        folder.chmod(0o555)
    files = set(tmp_path.rglob("*"))
    assert run("double(2), double(0.5)") == "4 1.0 1\n"
    assert set(tmp_path.rglob("*")) == files


@pytest.mark.parametrize("client", ["kafka-python"])
def test_the_feeder_stops_on_sigterm_as_the_first_process(deployment, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*AS_FIRST_PROCESS, "true"]).returncode:
        pytest.skip("this system gives no PID namespace")
    (tmp_path / "events.csv").write_text("x\n" + "1.5\n" * 10_000)
    deployment.create(deployment.events)
    publish = ["publish", tmp_path / "events.csv", "--rate=25", "--config", deployment.config]
    with subprocess.Popen(
        [*AS_FIRST_PROCESS, sys.executable, "-m", "streamocc", *publish]
    ) as outer:
        try:
            wait_for(lambda: deployment.records(deployment.events))
            feeder = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text()
            os.kill(int(feeder), signal.SIGTERM)
            assert outer.wait(30) == 128 + signal.SIGTERM
        finally:
            outer.kill()
