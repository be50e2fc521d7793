#!/usr/bin/env bash
# Writes a file of every kind into `files`, from a.png, b.png and blank.png, through $SERVER.
# Between them they have every option of an algorithm.
set -euo pipefail

extract() { fovea extract --server "$SERVER" --quiet --output "files/$1" "${@:2}"; }
both() {
  extract "$1" a.png b.png --max-features 12 "${@:2}"
  fovea match --server "$SERVER" --quiet "files/$1/"{a,b}.png.npz --output "files/$1/matches.npz"
}
one() { extract "$1" a.png --max-features 3 "${@:2}"; }

both sift
both sift-float --descriptor-type float32
both surf --algorithm surf
both freak --algorithm freak
extract empty blank.png
extract supplied a.png --keypoints files/sift/a.png.npz
one detect-only --detect-only
one sift-affine --affine
one sift-dsp --dsp --dsp-scales 3 --dsp-min-scale 0.5 --dsp-max-scale 2
one sift-root --algorithm sift --root --descriptor-type uint8 --octaves 2 --layers 4 --sigma 1.4 \
  --no-upsample --edge-threshold 12 --max-orientations 1 --orientation-method lowe --selection even
one sift-lowered --min-features 3 --contrast-threshold 0.9 --orientation-method opencv \
  --selection strongest --max-size 120 --one-per-pixel --opencv-conventions --stored-pixels \
  --stretch-contrast --mask b.png
one surf-extended --algorithm surf --extended --upright --hessian-threshold 50 --selection largest
one freak-pairs --algorithm freak --detector fast --pairs <(seq 0 511) --fast-threshold 10 \
  --fast-levels 2 --pattern-scale 11 --no-normalize-orientation --no-normalize-scale
one freak-sift --algorithm freak --detector sift --detector-octaves 2 --upsample \
  --normalize-orientation --normalize-scale --selection response-size
one freak-surf --algorithm freak --detector surf --no-upright
one switched-off --no-{one-per-pixel,detect-only,opencv-conventions,stored-pixels} \
  --no-{stretch-contrast,root,dsp,affine}
one surf-short --algorithm surf --no-extended
for preset in opencv colmap lightglue opensfm accurate; do one "preset-$preset" --preset $preset; done
