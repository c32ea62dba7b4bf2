#!/usr/bin/env bash
# Each of the other models once, from its files to its answers.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
small=(--set width=32 --set layers=1 --set batch=8 --set context=8 --set evaluations=1
    --set learning_rate=0.01)

# Twenty images of 4 x 4, dark and light by turns.
mkdir idx
{
    printf '\0\0\10\3\0\0\0\24\0\0\0\4\0\0\0\4'
    printf '!#!#!#!#!#!#!#!#~}~}~}~}~}~}~}~}%.0s' {1..10}
} | gzip >idx/train-images-idx3-ubyte.gz
{
    printf '\0\0\10\1\0\0\0\24'
    printf '\0\1%.0s' {1..10}
} >idx/train-labels-idx1-ubyte
expect 0 ww train cnn --data idx --out cnn "${small[@]}" --steps 40 --json cnn.json
has cnn.json '"test_accuracy": 1'
# A PNG of one white pixel.
base64 -d >white.png <<<iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg==
expect 0 ww predict cnn white.png
has out $'^white.png\t1\t'
expect 0 ww predict cnn white.png --invert
has out $'^white.png\t0\t'

mkdir texts
printf 'A fine film, number %d\n' {1..20} >texts/praise.txt
printf 'What a dull film %d\n%%\n' {1..20} >texts/blame
expect 0 ww train encoder --data texts --out encoder "${small[@]}" --steps 25
has err '2 classes: blame, praise'
expect 0 ww predict encoder --text 'a FINE film,' --text 'What a dull one'
has out $'FINE film,\tpraise\t'
has out $'dull one\tblame\t'

printf 'abcde%.0s' {1..200} >cycle.txt
for model in gru gpt; do
    echo "model: $model" >model.yaml
    expect 0 ww train model.yaml --data cycle.txt --out $model "${small[@]}" --steps 60 --json t.json
    has t.json '"validation_loss": 0\.'
    expect 0 ww generate $model --prompt - --tokens 12 --temperature 0 --json g.json < <(printf abc)
    has out '^abcdeabcdeabcde$'
    has g.json '"token_ms": [0-9]'
done

draw=(generate gpt --prompt a --tokens 6 --temperature 9 --top-k 0 --samples 2)
expect 0 ww "${draw[@]}" --seed 1
has out '^--- sample 2 ---$'
mv out first
expect 0 ww "${draw[@]}" --seed 1
mv out again
expect 0 cmp first again
expect 0 ww "${draw[@]}" --seed 2
mv out other
expect 1 cmp first other

# A terminal gets no control codes, and a file gets every byte.
wild=(generate gru --prompt a --tokens 40 --temperature 100 --top-k 0)
expect 0 ww "${wild[@]}"
has out $'[\x01-\x08\x0e-\x1f]'
expect 0 script -qec "${warpwise@Q} ${wild[*]} --prompt a"$'\e'" 2>/dev/null" /dev/null </dev/null
has out '^a\?'
lacks out $'[\x01-\x08\x0e-\x1f]'

# The results hold any character that a model writes, a NUL too.
expect 0 ww generate gru --prompt a --tokens 400 --samples 8 --temperature 100 --top-k 0 --json g.json
has g.json '"text": ".*\\u0000'
has g.json '"token_ms": [0-9]'

# A checkpoint as the model is trained further, from step 0.
expect 0 ww train gpt --data cycle.txt --steps 1 "${small[@]}" --json t.json
has t.json '"validation_loss": [3-9]'
expect 0 ww train ./gpt --data cycle.txt --steps 1 --set learning_rate=1e-5 --json t.json
has t.json '"validation_loss": 0\.'
expect 2 ww predict gpt cycle.txt
has err 'use warpwise generate'
