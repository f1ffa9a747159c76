"""Every timing in docs/benchmarks.md, one script after another.

Usage: python benchmarks/run.py [SCRIPT...]
"""

import subprocess
import sys
from pathlib import Path

from timing import peers_python

SCRIPTS = [
    "whole_jobs",
    "commands",
    "readers",
    "scale",
    "cliffs",
    "first_pass",
    "curating",
    "augmentation",
    "model_commands",
    "training_speed",
    "review",
]

if __name__ == "__main__":
    peers_python()
    failed = []
    for name in sys.argv[1:] or SCRIPTS:
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=False).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
