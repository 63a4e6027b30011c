"""Checks that the feature crates depend on tensor-core and never on each other."""

import json
import subprocess
import sys

CORE = "batchwise-tensor-core"
MAY_USE_ALL = {"batchwise", "batchwise-benches"}


def main() -> None:
    command = ["cargo", "metadata", "--no-deps", "--format-version", "1"]
    packages = json.loads(subprocess.check_output(command))["packages"]
    ours = {package["name"] for package in packages}
    faults = []
    for package in packages:
        name = package["name"]
        # Dependencies of every kind count: those of tests and build scripts too.
        used = ours & {dependency["name"] for dependency in package["dependencies"]}
        if name not in MAY_USE_ALL and used != {CORE} - {name}:
            faults.append(f"{name} depends on {sorted(used)}")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
