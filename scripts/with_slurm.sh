#!/usr/bin/env bash
# Run a command beside a real one-node Slurm that listens on loopback only:
#
#     scripts/with_slurm.sh symprobe study quotient --slurm
#
# The cluster lives in a scratch folder, runs as the current user and ends with the command.
# Like many real ones, it has a hidden partition, and requeues only the jobs that ask for it.
set -euo pipefail
PATH=$PATH:/usr/sbin

for program in munged slurmctld slurmd sbatch; do
    if ! command -v $program >/dev/null; then
        echo "$program was not found. On Debian or Ubuntu: sudo apt install slurm-wlm munge" >&2
        exit 2
    fi
done

scratch=$(mktemp -d)
chmod go+x "$scratch" # so that root can ask as another user
daemons=()
stop() {
    if ((${#daemons[@]} == 3)); then
        for partition in main hidden; do timeout 10 scancel --partition=$partition || true; done
        for _ in {1..20}; do [[ $(timeout 5 squeue --all --noheader) ]] && sleep 1 || break; done
    fi
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$scratch"
}
trap stop EXIT

port=${SLURM_TEST_PORT:-16817}
host=$(hostname -s)
export SLURM_CONF=$scratch/slurm.conf
mkdir "$scratch/state" "$scratch/spool"
cat >"$SLURM_CONF" <<END
ClusterName=loopback
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$scratch/munge.socket,cred_expire=30
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
KillWait=2
JobRequeue=0
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=hidden Nodes=ALL Hidden=YES State=UP
END

(umask 077 && head -c 128 /dev/urandom >"$scratch/munge.key")
# --force: munged otherwise insists that other users can reach its socket.
munged --foreground --force --key-file="$scratch/munge.key" --socket="$scratch/munge.socket" \
    --pid-file="$scratch/munge.pid" --seed-file="$scratch/munge.seed" &>"$scratch/munged.log" &
daemons+=($!)
for _ in {1..50}; do [[ -S $scratch/munge.socket ]] || sleep 0.2; done
slurmctld -D &>"$scratch/slurmctld.log" &
daemons+=($!)
slurmd -D -N "$host" &>"$scratch/slurmd.log" &
daemons+=($!)

deadline=$((SECONDS + 60))
until [[ $(sinfo --partition=main --noheader --format=%T 2>/dev/null) == idle ]]; do
    if ((SECONDS > deadline)); then
        tail "$scratch"/*.log >&2
        echo "Slurm did not start. If port $port is taken, set SLURM_TEST_PORT." >&2
        exit 1
    fi
    sleep 0.5
done

"$@"
