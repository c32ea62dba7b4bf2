#!/usr/bin/env bash
# Names, labels and options that could be taken for something else, and results after a mishap.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"

small=(--sim --set width=16 --set layers=1)
awk 'BEGIN { print "t,T,other,label"; for (i = 0; i < 60; i++)
    printf "%d,%d,%d,%d\n", i % 2 * 9, 9 - i % 2 * 9, i % 7, i % 2 }' >twins.csv
train=(train mlp --data twins.csv --ignore other "${small[@]}" --steps 40 --out m --resume)
expect 0 ww "${train[@]}" --json first.json
has first.json '^ "loss": 0\.[0-9]*[1-9]'

# A run that has no step left reports no loss.
expect 0 ww "${train[@]}" --json again.json
has again.json '"steps": 40'
lacks again.json '"(loss|step_ms|examples_per_second)"'

# Names that differ only in their case are two columns, and one cannot stand for both.
expect 0 ww predict m - <<<$'t,T\n9,0'
mv out straight
has straight $'\t1\t'
expect 0 ww predict m - <<<$'T,t\n0,9'
mv out swapped
expect 0 cmp straight swapped
expect 2 ww predict m - <<<$'t,other\n9,0'
has err "lacks the model's column 'T'"

# A model keeps its inputs.
further=(train m --sim --data twins.csv --steps 1)
expect 0 ww "${further[@]}" --columns t,T
expect 2 ww "${further[@]}" --ignore T,other
has err "column 'T' is an input of the model"
expect 2 ww "${further[@]}" --columns t,T,other
has err "column 'other' is no input of the model"
expect 2 ww "${further[@]}" --ignore absent
has err "no column 'absent'"

# NaN is a missing label among numbers, and a class among words.
sed '5s/,[01]$/,NaN/' twins.csv >gap.csv
expect 2 ww train mlp --data gap.csv "${small[@]}" --steps 1 --json gap.json
has err "gap.csv:5: column 'label' has no value"
has gap.json '"model": "mlp"'
has gap.json '"seed": 1'
sed 's/,0$/,EU/; s/,1$/,NA/' twins.csv >regions.csv
expect 0 ww train mlp --data regions.csv "${small[@]}" --steps 1
has err '2 classes: EU, NA'

printf 't,T,other,label\n3e38,-3e38,3e38,0\n' >far.csv
expect 1 ww train mlp --data twins.csv --test far.csv "${small[@]}" --steps 2 --set precision=fp16
has err 'the loss on the held-out examples is not finite'

# A folder whose name is not UTF-8 is still its class, unless another would read the same.
mkdir -p drinks/$'caf\xe9' drinks/tea
for i in 1 2 3; do
    echo "bean $i" >drinks/$'caf\xe9'/$i.txt
    echo "leaf $i" >drinks/tea/$i.txt
done
encoder=(train encoder --data drinks "${small[@]}" --out drinks.safetensors)
expect 0 ww "${encoder[@]}" --steps 1
expect 0 ww "${encoder[@]}" --steps 2 --resume
expect 0 ww predict drinks.safetensors drinks
has err 'of the 6 examples'
mv drinks/tea drinks/$'caf\xe8'
expect 2 ww "${encoder[@]}" --steps 1 --force
has err 'differ only in bytes that are not UTF-8'

# The results outlive a reader that leaves, and say why a run was killed.
awk 'BEGIN { print "t,T"; for (i = 0; i < 5000; i++) print "9,0" }' >many.csv
predict_to_head() {
    ww predict m many.csv --json many.json | head -n 1
}
expect 141 predict_to_head
lacks err error
has many.json '"input": "many.csv:5001"'
expect 1 ww train mlp --data twins.csv "${small[@]}" --steps 100000000 --timeout 0.5 --json late.json
has late.json '"command": "train"'
has late.json '"error": .*--timeout'
