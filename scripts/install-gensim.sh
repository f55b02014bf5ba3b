#!/bin/sh
# install-gensim.sh [PYTHON]. gensim 4.4 has no wheel for Python 3.14, and the C in its source
# package no longer compiles. Without that C, its own build writes it afresh with Cython. The
# package lacks the Cython of one module, for edit distances, so that one is left out.
set -eu

python=${1:-python3}
pin=$(grep '^gensim==' "$(dirname "$0")/../constraints.txt")
"$python" -m pip install --quiet --no-deps --only-binary gensim "$pin" 2> /dev/null && exit
command -v c++ > /dev/null || {
    echo "Building gensim needs a C++ compiler: sudo apt-get install g++, or xcode-select --install" >&2
    exit 1
}
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
"$python" -m pip download --no-deps --no-binary gensim --dest "$source" "$pin"
tar -xzf "$source"/gensim-*.tar.gz -C "$source"
gensim=$(echo "$source"/gensim-*/)
sed -i.old '/fastss/d' "$gensim/setup.py"
sed -i.old '/levenshtein/d' "$gensim/gensim/similarities/__init__.py"
find "$gensim" -name '*.pyx' | while read -r pyx; do rm -f "${pyx%.pyx}.c" "${pyx%.pyx}.cpp"; done
"$python" -m pip install --no-deps "$gensim"
