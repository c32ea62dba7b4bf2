#!/usr/bin/env bash
# The toolkit's download survives being killed, and being started twice. Its pip is a mock.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"

# With no CMakeLists.txt above them, the tools are those of an installation.
mkdir tools bin
cp "$root"/tools/{setup,places.bash} tools
for program in bash dirname basename readlink sed sort flock mkdir rm ln mv cp touch sleep; do
    ln -s "$(command -v "$program")" bin
done
printf '#!/bin/sh\necho "Cuda compilation tools, release 13.0, V13.0.88"\n' >nvcc
cat >bin/python3 <<'END'
#!/bin/bash
[[ $3 == install ]] || exit 0
echo started >>downloads
home=$7/nvidia/cu13
mkdir -p "$home"/{bin,lib}
cp nvcc "$home/bin"
[[ -z $IS_KILLED ]] || kill -KILL 0
sleep 1
touch "$home/lib/libcudart.so.13"
END
chmod +x nvcc bin/python3
setup=(env -i PATH="$scratch/bin" XDG_DATA_HOME="$scratch/my data" CUDA_ROOT=/none)
toolkit="$scratch/my data/warpwise/toolkit"

expect 137 setsid "${setup[@]}" IS_KILLED=1 tools/setup --toolkit=13
[[ ! -e $toolkit ]] || give_up "half a toolkit has the name of a whole one"

rm downloads
"${setup[@]}" tools/setup --toolkit=13 >other 2>/dev/null &
expect 0 "${setup[@]}" tools/setup --toolkit=13
wait $! || give_up "the other set-up failed"
has out '/my data/warpwise/toolkit/nvidia/cu13/bin/nvcc$'
expect 0 cmp other <("${setup[@]}" tools/setup --toolkit=13)
[[ $(<downloads) == started ]] || give_up "it was downloaded twice"
[[ -f $toolkit/nvidia/cu13/lib64/libcudart.so ]] || give_up "the linker would not find the runtime"

expect 1 "${setup[@]}" tools/setup --toolkit=12
