#!/usr/bin/env bash
# An mlp from data to answers with a card's own defaults, which train.sh never meets.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
if [[ $(ww doctor) != *$'\nok      card '* ]]; then
    echo "skipped: this needs a GPU"
    exit 77
fi

# Two classes in alternating quarters of a square, which no straight line can part.
points() {
    awk -v count="$1" -v start="$2" 'BEGIN { print "x,y,label"; for (i = start; i < start + count; i++) {
        column = i % 4; row = int(i / 4) % 4
        printf "%.2f,%.2f,%s\n", column + i * 7 % 41 / 100, row + i * 11 % 43 / 100,
            (column < 2) == (row < 2) ? "even" : "odd" } }'
}
points 4000 0 >points.csv
points 100 4000 >new.csv
train=(train mlp --gpu --data points.csv --steps 1000)

expect 0 ww "${train[@]}" --out m.safetensors --json m.json
has m.json '"backend": "gpu"'
has m.json '"precision": "(bf|fp)16"'
has m.json '"test_accuracy": 1'
expect 0 ww predict m.safetensors new.csv --gpu
has err '100 of the 100'
expect 0 ww "${train[@]}" --out again.safetensors
expect 0 cmp m.safetensors again.safetensors
expect 0 ww "${train[@]}" --out m.safetensors --resume --steps 1100
has out '^Reached step 1100'
