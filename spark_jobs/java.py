"""The Java that Spark runs on. Without one, Spark says only JAVA_GATEWAY_EXITED."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from ml.runtime import UserError

_LEAST = 17
_HOMEBREW = ("/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew")


def _works(java: str | None) -> bool:
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(\d+)', said)
    return bool(version and int(version[1]) >= _LEAST)


def require_java() -> None:
    """JAVA_HOME's, else the one on the PATH, else Homebrew's, which it keeps off the PATH."""
    home = os.environ.get("JAVA_HOME")
    if _works(java := shutil.which(Path(home, "bin", "java") if home else "java")):
        return
    for prefix in () if home else filter(None, (os.environ.get("HOMEBREW_PREFIX"), *_HOMEBREW)):
        # A numbered one comes first: the newest Java may be too new for Spark.
        for keg in sorted(
            Path(prefix).glob("opt/openjdk*"), key=lambda keg: ("@" not in keg.name, keg)
        ):
            if _works(shutil.which(keg / "bin" / "java")):
                os.environ["JAVA_HOME"] = str(keg)
                return
    found = f"JAVA_HOME ({home}) holds none" if home else "none is on the PATH"
    found = f"{java} is older or does not run" if java else found
    raise UserError(
        f"Spark needs Java {_LEAST} or later, and {found}. Install it: "
        "`apt-get install openjdk-17-jre-headless` on Debian, `brew install openjdk@17` on macOS."
    )
