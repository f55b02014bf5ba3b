#!/bin/sh
# make-venv.sh PYTHON FOLDER. Debian ships the venv module's pip in a package of its own.
set -eu

wanted=$(cat "$(dirname "$0")/../.python-version")
"$1" --version 2> /dev/null | grep -q "^Python $wanted\." || {
    echo "protoedit needs Python $wanted. Name it, as in: make demo PYTHON=/usr/bin/python$wanted" >&2
    exit 1
}
if ! "$1" -c 'import ensurepip' 2> /dev/null; then
    [ "$(id -u)" = 0 ] && sudo= || sudo="sudo -n"
    { $sudo apt-get update -q && $sudo apt-get install -q -y "python$wanted-venv"; } || {
        echo "Python's venv module is missing. Install it: sudo apt-get install python$wanted-venv" >&2
        exit 1
    }
fi
"$1" -m venv "$2"
