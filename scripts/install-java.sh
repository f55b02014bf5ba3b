#!/bin/sh
# Spark needs Java 17 or later. Install it where that takes no password; else say how.
set -eu

has_java() {
    version=$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1 | sed -n 's/.*version "\([0-9]*\).*/\1/p')
    [ "${version:-0}" -ge 17 ]
}

has_java && exit 0
if [ -n "${JAVA_HOME:-}" ]; then
    echo "JAVA_HOME ($JAVA_HOME) holds no Java 17 or later. Point it at one, or unset it." >&2
    exit 1
fi
# Homebrew keeps its Java off the PATH. protoedit finds it in the same places.
for prefix in "${HOMEBREW_PREFIX:-/opt/homebrew}" /usr/local /home/linuxbrew/.linuxbrew; do
    for keg in "$prefix"/opt/openjdk*; do
        (JAVA_HOME=$keg; has_java) && exit 0
    done
done
if command -v apt-get > /dev/null; then
    [ "$(id -u)" = 0 ] && sudo= || sudo="sudo -n"
    echo "Installing Java, which Spark needs." >&2
    # Debian 12 has 17; later releases have a later one as their default.
    $sudo apt-get update -q && {
        $sudo apt-get install -q -y openjdk-17-jre-headless ||
            $sudo apt-get install -q -y default-jre-headless
    } && has_java && exit 0
fi
cat >&2 <<'END'
Spark needs Java 17 or later, and it could not be installed. Install it, then try again:
  Debian or Ubuntu:  sudo apt-get install openjdk-17-jre-headless
  macOS:             brew install openjdk@17
  Windows:           work inside WSL
END
exit 1
