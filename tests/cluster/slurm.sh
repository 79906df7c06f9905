#!/bin/bash
# Runs examples/cluster/slurm.sbatch on a real Slurm with two nodes, in namespaces with no route out.
#
#   tests/cluster/slurm.sh submit gei -p walkers/per-view
#
# It needs root, and Debian's slurmctld, slurmd, slurm-client and munge. It prints the job's output,
# and fails if the job fails or leaves a process or a file behind.
set -euo pipefail
if [[ $$ != 1 ]]; then
  exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi
recipe=$(realpath "$(dirname "$0")/../../examples/cluster/slurm.sbatch")
mount -t tmpfs none /run
cd /run
hostname control
printf '%s\n' '127.0.0.1 localhost' '10.77.0.1 control' '10.77.0.2 node2' '10.77.0.3 node3' >hosts
mount --bind hosts /etc/hosts
ip link set lo up
ip link add lab type bridge
ip addr add 10.77.0.1/24 dev lab
ip link set lab up

mkdir -p munge state tmp
export SLURM_CONF=/run/slurm.conf TMPDIR=/run/tmp
mungekey --keyfile munge.key
munged --force --key-file munge.key --log-file munge.log --seed-file munge.seed
echo CgroupPlugin=cgroup/v1 >cgroup.conf
cat >slurm.conf <<END
ClusterName=lab
SlurmctldHost=control
SlurmUser=root
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool-%n
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile=/run/control.log
SlurmdLogFile=/run/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
NodeName=node[2-3] CPUs=1
PartitionName=all Nodes=ALL Default=YES
END
slurmctld
for number in 2 3; do
  mkdir "tmp$number"
  ip netns add "node$number"
  ip link add "node$number" type veth peer name eth netns "node$number"
  ip link set "node$number" master lab up
  ip netns exec "node$number" unshare --uts sh -ec "
    mount --bind tmp$number tmp; hostname node$number; ip addr add 10.77.0.$number/24 dev eth
    ip link set lo up; ip link set eth up; slurmd"
done

status=0
timeout 400 sbatch --wait --nodes 2 --cpus-per-task 1 --chdir "$OLDPWD" --output /run/job.log \
  "$recipe" "$@" || status=$?
cat job.log || tail ./*.log
sleep 5
if pgrep -a raylet || pgrep -a gcs_server || compgen -G 'tmp?/tmp.*'; then
  echo "The job left these behind." >&2
  exit 1
fi
exit "$status"
