"""What ansible-test takes from its cache in place of get-pip.py, so that a package index is all that it needs."""

import ensurepip
import subprocess
import sys

ensurepip.bootstrap()
packages = [argument for argument in sys.argv[1:] if "==" in argument]
subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *packages], check=True)
