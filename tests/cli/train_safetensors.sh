#!/usr/bin/env bash
# The format's own library opens a checkpoint.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
python=${PYTORCH_PATH:+$PYTORCH_PATH/bin/}python3
if ! "$python" -c 'import numpy, safetensors' 2>/dev/null; then
    skip "this needs Python's safetensors (python3 -m pip install safetensors numpy)"
fi

printf 'x,label\n1,left\n2,right\n3,left\n' >points.csv
expect 0 ww train mlp --data points.csv --set width=16 --steps 1 --out m.safetensors
expect 0 "$python" -c 'from safetensors import safe_open
file = safe_open("m.safetensors", "numpy")
print(file.metadata()["version"], file.get_tensor("head.weight").shape)'
has out '^1 \(2, 16\)$'
