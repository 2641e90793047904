#!/usr/bin/env bash
# Runs the example workflow on a real, private Slurm, and compares the results with a local run's.
# Then checks that Slurm gives a language model's job a GPU, for which an idle device stands in.
# Needs root, Debian's slurmctld, slurmd, slurm-client, munge and iproute2, and the extras `slurm` and `lm`.
# The daemons live in namespaces of their own, see only loopback, and end with this script.
set -euo pipefail

if [[ ${1:-} != --inside ]]; then
    exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" --inside
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{etc,state,spool,local,slurm}
mknod "$work/gpu0" c 1 3  # Another /dev/null.

ip link set lo up
ip address add 127.0.0.2/8 dev lo  # Without a second address, the resolver finds none.

cat >"$work/etc/slurm.conf" <<CONF
ClusterName=local
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=16 RealMemory=32000 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES State=UP
CONF
echo "Name=gpu File=$work/gpu0" >"$work/etc/gres.conf"
mount --bind "$work/etc" /etc/slurm  # The executor drops SLURM_CONF.

mungekey --create --keyfile "$work/munge.key"
munged --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
    --pid-file "$work/munge.pid" --log-file "$work/munge.log" --seed-file "$work/munge.seed"
slurmctld -L "$work/slurmctld.log"
slurmd -L "$work/slurmd.log"
timeout 60 srun true

on_slurm=(--workflow-profile slurm --slurm-no-account --slurm-status-command squeue
    --slurm-init-seconds-before-status-checks 1)
(cd "$work/local" && bpestage init && bpestage run --quiet all)
(cd "$work/slurm" && bpestage init && bpestage run "${on_slurm[@]}")

diff --recursive --exclude store "$work/local/results" "$work/slurm/results"
echo "$(squeue --states all --noheader | grep -c ' CD ') Slurm jobs ended; the results are byte-identical."

cd "$work/slurm"
bpestage run comparisons "${on_slurm[@]}" --config "comparisons={gpu: {tokenizers: example,
    holdout: config/holdout, language_model: {corpus: config/corpus, size: small, tokens: 1, seeds: 1}}}"
squeue --states CD --noheader --Format comment:80,tres-per-job,numcpus,timelimit |
    grep 'train_language_model.*gpu:1'
echo "The language model's job got a GPU."
