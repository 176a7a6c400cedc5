"""Timed steps whose results are kept, so that a long benchmark can be stopped and carried on."""

import json
import resource
import time

from tests.support import shell


def step(folder, name, script):
    """Run a script once. Returns its wall and CPU seconds and its stdout."""
    record = folder / f"{name}.step.json"
    if not record.exists():
        wall, cpu = time.perf_counter(), _children_seconds()
        output = shell(script, folder, timeout=None).stdout
        wall, cpu = time.perf_counter() - wall, _children_seconds() - cpu
        record.write_text(json.dumps({"wall": wall, "cpu": cpu, "stdout": output}))
    return json.loads(record.read_text())


def _children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
