#!/usr/bin/env bash
# An mlp from data to answers with a card's own defaults, which train.sh never meets.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
if [[ $(ww doctor) != *$'\nok      card '* ]]; then
    skip "this needs a GPU"
fi

# points FIRST LAST: two classes in alternating quarters of a square, which no straight line can part.
points() {
    echo x,y,label
    seq "$1" "$2" | awk '{
        column = $1 % 4
        row = int($1 / 4) % 4
        label = ((column < 2) == (row < 2)) ? "even" : "odd"
        printf "%.2f,%.2f,%s\n", column + $1 * 7 % 41 / 100, row + $1 * 11 % 43 / 100, label
    }'
}
points 1 4000 >points.csv
points 4001 4100 >new.csv
train=(train mlp --gpu --data points.csv --steps 300)

expect 0 ww "${train[@]}" --out m.safetensors --json m.json
has m.json '"backend": "gpu"'
has m.json '"precision": "(bf|fp)16"'
has m.json '"test_accuracy": 1'
expect 0 ww predict m.safetensors new.csv --gpu
has err '100 of the 100'
expect 0 ww "${train[@]}" --out again.safetensors
expect 0 cmp m.safetensors again.safetensors
expect 0 ww "${train[@]}" --out m.safetensors --resume --steps 330
has out '^Reached step 330'
