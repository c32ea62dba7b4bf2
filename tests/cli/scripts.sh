#!/usr/bin/env bash
# A lesson whose program is a Python script, as pytorch-extension's is. Its PyTorch is a mock.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
lesson=$root/tests/lessons/scripted
python=$(command -v python3) || skip "python3 is not installed"

mkdir -p venv/bin venv/torch
export PYTORCH_PATH=$scratch/venv
expect 77 ww run "$lesson"
has err 'needs PyTorch.*pip install torch'
expect 0 ww build "$lesson"
has out '/scripted\.so$'

touch venv/torch/__init__.py
printf '#!/bin/sh\necho "the chosen Python" >&2\nPYTHONPATH="%s" exec "%s" "$@"\n' \
    "$scratch/venv" "$python" >venv/bin/python3
chmod +x venv/bin/python3
expect 0 ww run "$lesson" --set n=7
has err 'the chosen Python'
has out '7 squared is 49'
has out '^square +ok'

cp -r "$lesson" no-program
sed -i '/^program/d' no-program/lesson.yaml
expect 2 ww run ./no-program
has err 'needs program: true'

expect 77 ww run pytorch-extension --sim
has err 'needs a GPU'
