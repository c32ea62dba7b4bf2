#!/usr/bin/env bash
# Damaged and oddly saved files: the cache, sources, an exercise and progress.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
export XDG_STATE_HOME=$scratch/state XDG_CACHE_HOME=$scratch/cache
printf '\xef\xbb\xbf#include <stdio.h>\r\nint main(void) { puts("caf\xe9"); }\r\n' >hello.c

expect 0 ww run hello.c --report page.html
expect 0 iconv -f UTF-8 -t UTF-8 page.html
for part in made/hello made/object.o manifest; do
    truncate -s 100 cache/warpwise/*/$part
    expect 0 ww run hello.c
    has out caf
done
expect 0 ww run hello.c
lacks err compiling
XDG_CACHE_HOME=$scratch/hello.c expect 2 ww run hello.c
has err 'cannot write to the cache .*: Not a directory'
XDG_CACHE_HOME=$scratch/hello.c expect 1 ww doctor
has out '^FAULT +cache'

# Ctrl-C ends a build, and leaves none of the compiler's temporary files.
mkdir temporary
mkfifo slow.h
echo '#include "slow.h"' >slow.c
set -m
TMPDIR=$scratch/temporary "$warpwise" run slow.c >out 2>err &
set +m
exec 3>slow.h
kill -INT -- -$!
expect 130 wait $!
exec 3>&-
expect 0 rmdir temporary

for name in @hello.c .c $'it\'s #1 & \xe9;.c'; do
    cp hello.c "$name"
    expect 0 ww run "$name"
done
expect 2 ww run hello.c -I ''
has err '-I needs a value'
expect 2 ww run hello.c --config <(echo 'device: 0')
has err 'is a pipe'

ww solution vector-add | iconv -t UTF-16 >$'wide\e.cu'
truncate -s 1G huge.cu
truncate -s 1K zeros.cu
expect 2 ww check vector-add --sim --file $'wide\e.cu' --file huge.cu --file zeros.cu
has out '^wide\?.cu: compile-error'
has err 'saved as UTF-16'
has err 'huge.cu: it holds over 64 MiB'
has err 'zeros.cu: it has zero bytes'

cp -r "$root"/lessons/*/*-vector-add saved
sed -i 's/$/\r/; 1s/^/\xef\xbb\xbf/' saved/exercise.cu saved/*.yaml saved/judge/*.yaml
expect 0 cmp <(ww solution ./saved) <(ww solution vector-add)
echo '#ifdef STARTER' >>saved/exercise.cu
expect 2 ww exercise ./saved
has err 'has no #endif'
mkdir -p exercises/scan.cu
expect 2 ww exercise scan
has err 'is a folder'

# One lesson's damaged progress stops nothing, and is not written over.
mkdir -p state/warpwise/progress
echo '{"format": 2}' >state/warpwise/progress/scan.json
expect 0 ww list
has out ' scan .* unknown'
has err 'scan.json is damaged, or from a later version'
expect 0 ww hint scan
has state/warpwise/progress/scan.json '"format": 2'
