"""What ansible-test takes from its cache in place of get-pip.py, so that a package index is all that it needs."""

import subprocess
import sys

packages = [argument for argument in sys.argv[1:] if "==" in argument]
for command in (["ensurepip"], ["pip", "install", "--quiet", *packages]):
    subprocess.run([sys.executable, "-m", *command], check=True)
