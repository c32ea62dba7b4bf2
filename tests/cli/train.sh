#!/usr/bin/env bash
# train and predict with an mlp: outputs, checkpoints, and what may go wrong in a run.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"

awk 'BEGIN { print "across;up;side"; for (i = 0; i < 100; i++)
    printf "%d,5;%d;%s\n", 1000 + i % 2 * 50 + i % 13, i % 7, i % 2 ? "right" : "left" }' >points.csv
# On the simulator, since a card has other defaults and these runs must learn as expected.
train=(train mlp --sim --data points.csv --set width=16 --set batch=16 --set dropout=0.1)

expect 2 ww train mlp
expect 2 ww train mpl --data points.csv
has err "did you mean 'mlp'"
expect 2 ww train mlp --data absent.csv
expect 2 ww run reduction --epochs 1
has err 'option of train'
for outputs in '--out no/folder/m' '--out points.csv --force' '--json points.csv' \
    '--out m --report m' --resume; do
    read -ra words <<<"$outputs"
    expect 2 ww "${train[@]}" "${words[@]}"
    lacks err 'running on'
done

expect 2 ww "${train[@]}" --config /dev/zero
has err 'over 64 KiB'
expect 2 ww "${train[@]}" --set classes=5
has err 'this data makes it 2'

expect 0 ww "${train[@]}" --steps 60 --out m.safetensors --json m.json --report m.html
has err "labels from column 'side'"
has err 'step 60/60 +loss .* held-out loss .* examples/s .* left'
has m.json '"test_accuracy": 1'
has m.json '"step_ms": [0-9]'
has m.html 'Held-out accuracy'
lacks m.html 'nan|inf[^o]'

printf 'UP,Across\n3,1003\n3,1058\n' >new.csv
expect 0 ww predict m.safetensors new.csv --json p.json
has out $'^new.csv:2\tleft\t[01]\\.'
has out $'^new.csv:3\tright\t'
has p.json '"class": "right"'
expect 0 ww predict m.safetensors - --top-k 2 --checks <points.csv
has out $'^-:2\tleft\t.*\tright\t'
has err '100 of the 100'
expect 2 ww generate m.safetensors
has err 'use warpwise predict'

printf 'up,across,truth\n3,1003,left\n' >truth.csv
expect 0 ww predict m.safetensors truth.csv --label truth
has err '1 of the 1 '
printf 'up,across\n3,1003\n3e38,-3e38\n' >far.csv
expect 2 ww predict m.safetensors far.csv --set precision=fp16
has err 'far.csv:3: the model overflows'

# A column that never varied has taught nothing, and so may not sway an answer.
sed '1s/^/year;/; 2,$s/^/2020;/' points.csv >constant.csv
expect 0 ww train mlp --data constant.csv --steps 1 --out constant
expect 0 ww predict constant - <<<$'year,across,up\n2020,1003,3\n2030,1003,3'
cut -f 2- out | uniq | wc -l >answers
has answers '^1$'

# Labels may command neither the terminal nor the browser, nor shift the output's fields.
sed 's/;left/;"<b>\x1b[2J\tl"/' points.csv >odd.csv
expect 0 ww train mlp --data odd.csv --steps 1 --out odd --report odd.html --set log_file=odd.log
lacks err $'\e'
lacks odd.html '<b>'
has odd.log 'step 1/1'
expect 0 ww predict odd new.csv --top-k 0
has out $'\t<b>\\?\\[2J\\?l\t'

# A reader that leaves does not end the run.
"$warpwise" "${train[@]}" --steps 200 --out piped 2>&1 | head -n 1 >/dev/null || true
expect 0 ww predict piped new.csv

# Nothing that goes wrong may cost the checkpoint.
cp m.safetensors kept
expect 2 ww "${train[@]}" --out m.safetensors
has err 'add --resume'
expect 2 ww train cnn --data points.csv --out m.safetensors --resume
expect 2 ww "${train[@]}" --out m.safetensors --resume --set width=32
has err 'cannot become 32'
head -n 90 points.csv >fewer.csv
for change in '--data fewer.csv' '--seed 2' '--held-out 0.3'; do
    read -ra words <<<"$change"
    expect 2 ww "${train[@]}" --out m.safetensors --resume --steps 70 "${words[@]}"
    has err 'was training on other examples'
done
mkdir set
cp points.csv set/train.csv
expect 2 ww train mlp --data set --out set/train.csv --force
has err 'would overwrite set/train.csv'
expect 1 ww "${train[@]}" --out m.safetensors --force --set optimizer=sgd --set learning_rate=1e30
has err 'saves nothing more'
# The only loss of this run is finite, and so are the parameters that its update ruins.
expect 1 ww "${train[@]}" --out m.safetensors --force --set optimizer=sgd --set learning_rate=1e30 \
    --steps 1 --held-out 0
has err 'saves nothing more'
# A limit on a file's size stops a write midway, as a full disk does.
expect 2 prlimit --fsize=65536 env XDG_STATE_HOME="$scratch" \
    "$warpwise" "${train[@]}" --steps 1 --set width=2048 --out m.safetensors --force
has err 'm.safetensors: cannot write it: File too large'
sed '7s/^[^;]*/x/' points.csv >bad.csv
expect 2 ww train mlp --data bad.csv --out m.safetensors --force
has err "bad.csv:7: column 'across' has 'x'"
expect 0 cmp m.safetensors kept

head -c -1 kept >short
expect 2 ww predict short new.csv
has err 'short: it is cut short'
sed 's/width: 16/width: 64/' kept >lying
expect 2 ww predict lying new.csv
has err 'lying: tensor .* its config says'
expect 2 ww predict points.csv new.csv
has err 'not a safetensors file'

# These runs save after every few steps, so a signal often comes in mid-write. A card would be
# done before it came.
long=("${train[@]}" --sim --steps 400 --set evaluations=50 --set checkpoint_seconds=1e-6)

# interrupt SIGNAL FILE STATUS: sends the signal once the run has shown some progress.
interrupt() {
    rm -f progress
    mkfifo progress
    "$warpwise" "${long[@]}" --out "$2" --resume >out 2>progress &
    local running=$! line
    exec 3<progress
    while read -r line <&3 && ! [[ $line == *'step '*/* ]]; do :; done
    kill "-$1" "$running"
    cat <&3 >err
    expect "$3" wait "$running"
}

# A run that waits for its data has its --out already.
mkfifo slow.csv
"$warpwise" train mlp --data slow.csv --steps 1 --out shared >/dev/null 2>&1 &
exec 4>slow.csv
expect 2 ww "${train[@]}" --out ./shared --force
has err 'another run is training into'
expect 0 ww "${train[@]}" --steps 1 --out unshared
cat points.csv >&4
exec 4>&-
expect 0 wait $!

expect 0 ww "${long[@]}" --out whole
interrupt INT broken 130
interrupt KILL broken 137
interrupt TERM broken 143
expect 0 ww "${long[@]}" --out broken --resume
has err 'going on from broken'
expect 0 cmp whole broken
expect 0 ww "${long[@]}" --out broken --resume
has err 'raise --epochs or --steps'
