#!/usr/bin/env bash
# Uses the flags and choices that write_files.sh does not. $SERVER is open to all; $SECURE wants the
# token in the file `token`, and a certificate from $KEYS.
set -euo pipefail

open=(--server "$SERVER" --timeout 300 --retries 3 --wait-for-server)
secure=(--server "$SECURE" --tls --tls-ca "$KEYS/a.pem" --tls-cert "$KEYS/a-client.pem"
  --tls-key "$KEYS/a-client.key" --tls-server-name 127.0.0.1 --token-file token)

fovea --version
fovea devices
fovea devices "${secure[@]}"

mkdir masks && cp b.png masks/a.png.png
fovea extract a.png -o own --devices cpu --format npz --masks masks -q
fovea extract a.png -o own --skip-existing "${open[@]}"
test -s own/a.png.npz

extract_as() { rm -rf out && fovea extract a.png "${open[@]}" -o out --format "$@"; }
extract_as colmap-text && test -s out/a.png.txt
extract_as opensfm && test -s out/features/a.png.features.npz
for unit in radians degrees; do extract_as hloc --oris $unit; done
test -s out/features.h5
for mode in auto single per-folder per-image; do extract_as colmap --camera-mode $mode; done
for model in {SIMPLE_,}{PINHOLE,RADIAL,RADIAL_FISHEYE} {,FULL_}OPENCV {OPENCV,THIN_PRISM}_FISHEYE FOV; do
  extract_as colmap --camera-model "$model"
done
extract_as colmap --camera-params 200,80,60,0
fovea extract b.png "${open[@]}" -o out --format colmap --camera-id 1
test -s out/database.db

fovea draw a.png -o drawn.png "${open[@]}"
fovea draw a.png -o drawn.jpg --features own/a.png.npz
fovea match a.png b.png "${open[@]}" --mutual
fovea match own/a.png.npz own/a.png.npz "${open[@]}" --ratio 0 --max-distance 300 --no-mutual \
  --draw matched.png --image-a a.png --image-b a.png
test -s drawn.png -a -s drawn.jpg -a -s matched.png

load() { fovea load a.png --server "$SERVER" --warmup 0 --duration 0.2 --timeout 300 "$@"; }
load --concurrency 2 --connections 1 --batch --raw --html report.html
load --rate 10 --json | grep -q images_per_second
load --sweep 1e6 --concurrency 1
