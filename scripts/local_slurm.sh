#!/usr/bin/env bash
# Run a command beside a one-node Slurm that listens on loopback only, then stop it.
#
#     sudo apt-get install slurmctld slurmd slurm-client munge
#     sudo scripts/local_slurm.sh .venv/bin/pytest -m slow tests/cli/test_slurm.py
set -euo pipefail
folder=$(mktemp -d)
export SLURM_CONF=$folder/slurm.conf
daemons=()

stop() {
    timeout 10 scancel --user root || true
    kill "${daemons[@]}" || true
    wait
    rm -rf "$folder"
}
trap stop EXIT

cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
# The node claims what two jobs of slurm_cpu ask for, whatever the machine has.
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=16384
PartitionName=local Nodes=localhost Default=YES MaxTime=INFINITE
CONF

# Slurm binds to the address of the host's name, so each daemon gets a host name of its own: localhost.
as_localhost() { exec unshare --uts sh -c 'hostname localhost && exec "$@"' sh "$@"; }

chmod 755 "$folder"
mungekey --create --keyfile "$folder/munge.key"
munged --foreground --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
    --pid-file "$folder/munged.pid" --seed-file "$folder/munged.seed" &>"$folder/munged.log" &
daemons+=($!)
for daemon in slurmctld slurmd; do
    as_localhost "$daemon" -D &>"$folder/$daemon.log" &
    daemons+=($!)
done

for _ in {1..30}; do
    if [[ $(sinfo --noheader --format %T 2>/dev/null) == idle ]]; then
        "$@"
        exit
    fi
    sleep 1
done
tail "$folder"/*.log >&2
echo "Slurm did not start." >&2
exit 1
