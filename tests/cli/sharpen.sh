#!/usr/bin/env bash
# The sharpen application, on every kind of picture and of bad file.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
cc -D_GNU_SOURCE -I"$root/src" -I"$root/tests" "$root/tests/cli/picture.c" \
    "$root/tests/unit/pictures.c" "$root"/src/io/{image*,draft}.c -lpng -ljpeg -lm -o picture

sharpen() {
    ww run sharpen -- "$@"
}

# sharpens WHAT_IT_REPORTS KIND WIDTH HEIGHT [EXTRA]
sharpens() {
    expect 0 ./picture make input "${@:2}"
    expect 0 sharpen input output.png
    has out "^wrote output.png: $1\$"
    cp err warnings
    expect 0 ./picture check input output.png
    rm output.png
}

# refuses PATTERN ARGUMENT...
refuses() {
    expect 2 sharpen "${@:2}"
    has err "$1"
    expect 1 test -e output.png -o -e output.jpg
}

sharpens '1 x 1 pixels, 8-bit RGB' rgb 1 1
sharpens '1 x 70 pixels, 8-bit RGB' rgb 1 70
sharpens '70 x 1 pixels, 8-bit RGB' rgb 70 1
# Each remainder of a row's bytes by 16 shifts the neighbours by a different amount.
for width in {2..18}; do
    sharpens "$width x 37 pixels, 8-bit RGB" rgb "$width" 37
done
sharpens '333 x 77 pixels, 8-bit RGB' rgb 333 77 interlaced
sharpens '1 x 1 pixels, 8-bit grey' grey1 1 1
sharpens '31 x 17 pixels, 8-bit grey' grey 31 17
sharpens '31 x 17 pixels, 8-bit RGB' palette 31 17
sharpens '31 x 17 pixels, 8-bit RGB and alpha' palette-keyed 31 17
sharpens '31 x 17 pixels, 8-bit RGB and alpha' rgba 31 17
sharpens '31 x 17 pixels, 16-bit grey and alpha' grey-alpha16 31 17
sharpens '31 x 17 pixels, 16-bit RGB' rgb16 31 17 linear
sharpens '31 x 17 pixels, 8-bit grey' jpeg-grey 31 17
sharpens '31 x 17 pixels, 8-bit RGB' jpeg 31 17 interlaced
sharpens '17 x 31 pixels, 8-bit RGB' jpeg 31 17 turned
sharpens '31 x 17 pixels, 8-bit RGB' jpeg-cmyk 31 17
has warnings 'is CMYK'

./picture make 'My Photo.JPG' jpeg 64 48
expect 0 sharpen 'My Photo.JPG' 'Sharp Photo.JPEG'
expect 0 ww run sharpen --sim --debug -- 'Sharp Photo.JPEG' CHECKED.PNG
expect 0 ./picture check 'Sharp Photo.JPEG' CHECKED.PNG

expect 0 sharpen --help
has out 'up to 250 megapixels'
refuses 'takes an input and an output' 'My Photo.JPG'
refuses 'no option --sim' 'My Photo.JPG' output.png --sim

refuses 'missing.png: cannot read it: No such file' missing.png output.png
refuses 'it is a folder' . output.png
: >bad
refuses 'bad: the file is empty' bad output.png
echo 'some text' >bad
refuses 'not a PNG or JPEG' bad output.png
printf 'RIFF0000WEBPVP8 ' >bad
refuses 'holds WebP' bad output.png
for kind in rgb jpeg; do
    ./picture make bad "$kind" 64 48
    truncate --size=-1000 bad
    refuses 'is truncated' bad output.png
    ./picture make bad "$kind" 64 48
    printf '\377\331 noise' | dd of=bad bs=1 seek=2000 conv=notrunc status=none
    refuses 'is damaged' bad output.png
    ./picture make bad "$kind" 60000 60000 header
    refuses '60000 x 60000 pixels is too large: the limit is 250 megapixels' bad output.png
done

# The input is bad too, so these errors show that the output is looked at first.
refuses 'cannot write it: No such file' bad nowhere/output.png
refuses 'must end in .png, .jpg or .jpeg' bad output.gif
mkdir folder.png
refuses 'it is a folder' bad folder.png --force

./picture make input rgba 8 8
refuses "cannot hold this picture's transparency" input output.jpg
./picture make input rgb16 8 8
refuses "cannot hold this picture's 16 bits" input output.jpg
./picture make input rgb 8 8 linear
refuses "cannot hold this picture's gamma" input output.jpg

./picture make mine.png rgb 20 20
cp mine.png kept.png
ln -s mine.png link.png
ln mine.png hard.png
for name in mine.png ./mine.png link.png hard.png; do
    refuses 'is the input' --force mine.png "$name"
done
refuses 'exists already.*--force' input mine.png
refuses 'too large' --force bad mine.png
expect 2 ww run sharpen --json mine.png -- mine.png output.png
has err 'would overwrite mine.png'
expect 0 cmp mine.png kept.png
chmod 600 mine.png
expect 0 sharpen input link.png --force
expect 0 ./picture check input mine.png
expect 0 test -L link.png -a "$(stat -c %a mine.png)" = 600
expect 0 ls -A
lacks out partial
