"""scripts/check-layout, which the linters run over the real tree."""
import pytest

from harness import ROOT


@pytest.mark.parametrize("path, header, allowed", [
    ("src/pool/a.c", '"connection/login.h"', True),
    ("src/connection/login/a.c", "<libssh/libssh.h>", True),
    ("cli/ssh/a.c", "<hawser/exec.h>", True),
    ("src/base/a.c", '"channel/worker.h"', False),
    ("src/tunnel/a.c", '"exec/job.h"', False),
    ("src/base/a.c", '"../channel/worker.h"', False),
    ("src/pool/a.c", "<libssh/libssh.h>", False),
    ("src/unknown/a.c", "<stdio.h>", False),
    ("cli/a.c", '"base/list.h"', False),
    ("cli/a.c", '"../src/base/list.h"', False),
    ("include/hawser/a.h", "<uv.h>", False),
])
def test_includes(lab, path, header, allowed):
    (lab.work / path).parent.mkdir(parents=True)
    (lab.work / path).write_text(f"#include {header}\n")
    result = lab.tool(ROOT / "scripts/check-layout")(path, code=0 if allowed else 1)
    assert allowed or result.out.startswith(f"{path}:1: ")
