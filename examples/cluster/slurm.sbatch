#!/bin/bash
# Runs a gaitbench command on a Ray cluster that lives as long as this job.
#
#   sbatch --nodes 2 --cpus-per-task 16 --gpus-per-node 4 slurm.sbatch run suite.toml
#
#SBATCH --job-name gaitbench
#SBATCH --ntasks-per-node 1
set -euo pipefail

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
export head
head=$(hostname -i | cut -d' ' -f1):$((20000 + SLURM_JOB_ID % 10000))

scratch=$(mktemp -d)
trap 'scancel --signal TERM "$SLURM_JOB_ID"; kill %1; wait; rm -rf "$scratch"' EXIT

# With this file in its HOME, the head doesn't ask cloud metadata addresses who it is.
echo '{}' >"$scratch/ray_bootstrap_config.yaml"
HOME=$scratch PYTHONUNBUFFERED=1 ray start --head --node-ip-address "${head%:*}" \
  --port "${head#*:}" --include-dashboard false --num-cpus 0 --num-gpus 0 \
  --object-store-memory 2000000000 --min-worker-port 0 --max-worker-port 0 \
  --dashboard-agent-listen-port 0 --block >"$scratch/log" &
# Two nodes that start together on one machine choose the same sockets, so wait for the head.
until grep -qs 'Ray runtime started' "$scratch/log"; do
  kill -0 $!
  sleep 1
done

# Each node keeps the walks that it is sent on its own disk, and deletes them as it stops.
srun --cpus-per-task "${SLURM_CPUS_PER_TASK:-1}" bash -c '
  export GAITBENCH_HOME=$(mktemp -d)
  trap "rm -rf $GAITBENCH_HOME" EXIT
  ray start --address "$head" --node-ip-address "$(hostname -i | cut -d" " -f1)" \
    --num-cpus "${SLURM_CPUS_PER_TASK:-1}" --block >/dev/null' &

timeout 600 python - <<'END'
import os, time, ray
ray.init(os.environ["head"], logging_level="ERROR")
while len(ray.nodes()) <= int(os.environ["SLURM_JOB_NUM_NODES"]):
    time.sleep(1)
END
gaitbench "$@" --address "$head"
