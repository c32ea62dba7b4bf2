#!/usr/bin/env bash
# What a command writes costs no other file, and a write that fails costs nothing else.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
export XDG_STATE_HOME=$scratch/state
printf '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n' >hello.c

# refused FILE COMMAND...: it stops before any work, and the file stays as it is.
refused() {
    local file=$1
    shift
    cp "$file" before
    expect 2 ww "$@"
    has err "would (overwrite|add to) $file"
    lacks err 'running on'
    cmp -s before "$file" || give_up "$file has changed"
}

echo 'all: ; true' >Makefile
echo 'a,b' | tee data.csv server.log >/dev/null
ln -s data.csv link.log
mkdir gpt2 texts
echo '{"n_layer": 1}' | tee gpt2/config.json gpt2/vocab.json >/dev/null
refused Makefile exec --json Makefile -- make
refused Makefile run hello.c --report Makefile
refused hello.c run hello.c --set log_file=hello.c
refused data.csv run hello.c --set log_file=data.csv
refused link.log train mlp --data data.csv --set log_file=link.log
refused server.log train gpt --data server.log --set log_file=server.log
refused gpt2/config.json generate gpt2 --json gpt2/config.json
refused gpt2/vocab.json train gpt --data data.csv --tokenizer gpt2 --json gpt2/vocab.json
expect 2 ww train gpt --data texts --set log_file=texts/run.log
has err 'among the texts'
expect 2 ww train mlp --data data.csv --out m --set log_file=m
expect 2 ww run hello.c --json same --set log_file=same
has err 'both name same'
[[ ! -e m && ! -e same && ! -e texts/run.log ]] || give_up "a refused command has written"

# An earlier run's outputs may have any name.
for _ in 1 2; do
    expect 0 ww run hello.c --json results --report page --set log_file=diary
done
[[ $(grep -c 'running on' diary) == 2 ]] || give_up "the log is not appended to"
expect 0 ww run hello.c --json /dev/stdout --set log_file=/dev/null
has out '^hello'
has out '"exit_status": 0'

# A limit on a file's size stops a write midway, as a full disk does.
cp page before
expect 2 prlimit --fsize=1500 "$warpwise" run hello.c --report page --set log_file=/dev/null
has err 'page: cannot write it: File too large'
expect 0 cmp page before
expect 0 ww run hello.c --set log_file=/dev/full
has err 'warning: cannot write the log: No space'
XDG_STATE_HOME=$scratch/hello.c expect 0 ww run hello.c
has err 'warning: cannot write the log .*: Not a directory'

to_full_disk() {
    ww "$@" >/dev/full
}
expect 2 to_full_disk solution vector-add
has err 'cannot write the output: No space'

# Descriptor 5 is a pipe whose reader has left.
mkfifo pipe
exec 4<>pipe
exec 5>pipe 4<&-
to_closed_pipe() {
    ww "$@" >&5
}
expect 141 to_closed_pipe run "$root/tests/lessons/faulty" --sim --json piped.json
has piped.json '"exit_status": 0'
expect 141 to_closed_pipe hint vector-add
has state/warpwise/progress/vector-add.json '"hints_shown": 1'

for idle in 'build reduction --json r.json' 'hint scan --report r.html' 'run hello.c --watch'; do
    read -ra words <<<"$idle"
    expect 2 ww "${words[@]}"
    has err 'is an option of'
done
