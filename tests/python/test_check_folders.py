"""The lint that keeps the folders in order."""

import subprocess
import sys
from pathlib import Path

TOOL = Path(__file__).parents[2] / "tools/check_folders.py"


def test_it_names_each_use_against_the_order_and_no_other(tmp_path):
    files = {
        "CMakeLists.txt": "foreach(folder base comm comm/network\n cpu cuda)",
        "src/base/a.h": '#include <vector>\n#include "comm/b.h"\n#include "../cpu/c.h"',
        "src/comm/b.h": '#include "base/a.h"\n#include "comm/network/n.h"',
        "src/comm/network/n.h": '#include "comm/b.h"\n#include <llvm/IR/Module.h>',
        "src/cpu/codegen/c.cc": '#include <llvm/IR/Module.h>\n#include "cpu/c.h"',
        "src/cuda/d.cc": '#include "cpu/c.h"',
        "src/stray/e.cc": '#include "base/a.h"',
        "python/_jax_private.py": "import jax._src.core",
        "python/other.py": "import jax\nfrom jax._src import core",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    child = subprocess.run([sys.executable, TOOL, tmp_path], capture_output=True, text=True)
    assert child.returncode == 1
    assert [line.split(": ")[0] for line in child.stdout.splitlines()] == [
        "src/base/a.h:2",
        "src/base/a.h:3",
        "src/comm/b.h:2",
        "src/comm/network/n.h:2",
        "src/cuda/d.cc:1",
        "src/stray/e.cc:1",
        "python/other.py:2",
    ]
