#!/usr/bin/env bash
# Builds a wheel by way of the sdist, and runs a short main job and the examples with it.
set -euo pipefail
python=$PWD/.venv/bin/python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$python" -m build --no-isolation --outdir "$work/dist" . >"$work/build.log"
"$python" -m pip install -q --no-deps --target "$work/site" "$work"/dist/*.whl
export PYTHONPATH=$work/site
rlrun=$work/site/bin/rlrun

ls "$work"/site/rlrun/{py.typed,__init__.pyi,testing/__init__.pyi} >/dev/null
mkdir "$work/empty"
cp -r examples "$work/own"
cd "$work/empty"
"$python" -c 'from rlrun.config.catalog import CONF_DIR; print(CONF_DIR)' | grep -F "$work/site"
"$rlrun" algo=ppo env=Walker2d seeds=10 steps=2048 eval.episodes=2
(cd "$work/own" && "$rlrun" algo=munchausen env=Puck seeds=2 steps=1200 output_dir=../empty/outputs)
for group in algo env reward_norm obs_norm wandb; do
  "$rlrun" -m "$group=$("$rlrun" list $group | awk '/^  [A-Za-z]/ {print $1}' | paste -sd,)" \
    --cfg job >/dev/null
done
"$rlrun" sweep=cartpole_algorithms --dry-run
"$rlrun" report outputs
