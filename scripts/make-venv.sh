#!/bin/sh
# make-venv.sh PYTHON FOLDER. Debian ships the venv module's pip in a package of its own.
set -eu

"$1" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' || {
    echo "protoedit needs Python 3.11, 3.12 or 3.13. Name one, as in: make demo PYTHON=python3.11" >&2
    exit 1
}
if ! "$1" -c 'import ensurepip' 2> /dev/null; then
    [ "$(id -u)" = 0 ] && sudo= || sudo="sudo -n"
    { $sudo apt-get update -q && $sudo apt-get install -q -y python3-venv; } || {
        echo "Python's venv module is missing. Install it: sudo apt-get install python3-venv" >&2
        exit 1
    }
fi
"$1" -m venv "$2"
