#!/usr/bin/env bash
# Builds the benchmark corpora in DIR from Debian 12 packages (210 MB to download, 3 GB on disk).
#   cpp/, cpp.txt      17,000 C++ headers (Boost, Eigen, Thrust, CUB), 163 MB
#   libraries/         more C and C++: Abseil, GoogleTest, libstdc++ and stb, 13 MB
#   prose/             An Anarchist FAQ, 11 MB of English essays: chapters/ and appendices/
#   english.txt        the GCIDE dictionary, 40 MB; english-raw.txt keeps its invalid UTF-8
#   multi.txt          German, Japanese, Russian and Chinese manual pages, 35 MB
#   linux/, linux.txt  the Linux 6.1 tree, and its .c and .h files joined, 1.19 GB
set -euo pipefail
mkdir -p "${1:?usage: corpora.sh DIR}"
cd "$1"
[[ -e complete && -d prose ]] && exit 0

headers=(libboost1.81-dev libeigen3-dev libthrust-dev libcub-dev)
others=(libabsl-dev googletest libstdc++-12-dev libstb-dev anarchism dict-gcide linux-source-6.1)
sorted() { find "$@" -print0 | LC_ALL=C sort -z; }

mkdir -p debs cpp linux libraries
# Needs root, which a machine whose package lists are current can do without.
if [[ $EUID == 0 ]]; then apt-get update -qq; fi
(cd debs && apt-get download -qq "${headers[@]}" "${others[@]}" manpages-{de,ja,ru,zh})
for deb in debs/*.deb; do dpkg-deb -x "$deb" "${deb%%_*}"; done

for package in "${headers[@]}"; do cp -r "debs/$package/usr/include/." cpp; done
sorted cpp -type f | xargs -0 cat >cpp.txt
zcat debs/dict-gcide/usr/share/dictd/gcide.dict.dz >english-raw.txt
iconv -c -f UTF-8 -t UTF-8 english-raw.txt >english.txt
sorted debs/manpages-*/usr/share/man -type f -name '*.gz' | xargs -0 zcat >multi.txt
tar -xf debs/linux-source-6.1/usr/src/linux-source-6.1.tar.xz -C linux --strip-components=1
sorted linux -type f -name '*.[ch]' | xargs -0 cat >linux.txt
cp -r debs/lib{absl,stb}-dev/usr/include/* debs/googletest/usr/src/googletest libraries
cp -rT debs/libstdc++-12-dev/usr/include/c++/12/bits libraries/libstdc++
mkdir -p prose/{chapters,appendices}
cp debs/anarchism/usr/share/doc/anarchism/markdown/sec* prose/chapters
cp debs/anarchism/usr/share/doc/anarchism/markdown/append* prose/appendices

rm -r debs
touch complete
