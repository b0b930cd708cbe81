#!/usr/bin/env bash
# Jobs on real sshd and real Slurm, beside the same job on one machine. scripts/test-cluster.sh runs it, and with
# arguments it runs only those tests.
# shellcheck disable=SC2016,SC2317  # Quoted commands expand on the hosts, and tests are called by name.
set -euo pipefail
repository=$(cd "$(dirname "$0")/../.." && pwd)
nodes=(node1 node2 node3)
export XDG_STATE_HOME=/mnt/local/state TMPDIR=/mnt/scratch LC_ALL=C

# A task notes its start in /mnt/shared/log, then waits while /mnt/shared/hold.KIND.HOST exists.
gate() {
  echo "echo $1 \$HOSTNAME \$MR_TASK_ID >> /mnt/shared/log; while [ -e /mnt/shared/hold.$1.\$HOSTNAME ]; do sleep 0.05; done;"
}
job=(mr-jobtracker run --json --split-size 2M --partitions 6 --mapper "$(gate map) sleep 0.1; rev" --reducer "$(gate reduce) cat -n")
cluster=(--host 'node1,node2,node3' --slots 1 --host-timeout 3)

until_true() {
  for _ in {1..600}; do
    if eval "$1"; then return; fi
    sleep 0.05
  done
  echo "never happened: $1" >&2
  return 1
}

# Runs a command on a host without the network.
on() { nsenter --target "$(cat "/run/cluster/$1.pid")" --net --mount --uts --wd=/ "${@:2}"; }

# The processes on a host, less its daemons.
processes() {
  local process network
  network=$(stat -c %i "/run/netns/$1")
  for process in /proc/[0-9]*; do
    [[ $(readlink "$process/ns/net") == "net:[$network]" && $(cat "$process/comm") != slurmd ]] || continue
    [[ ${process#/proc/} == "$(cat "/run/cluster/$1.pid")" ]] || echo "${process#/proc/}"
  done 2> /dev/null
}

signal() { processes "$2" | xargs -r kill -s "$1" 2> /dev/null || true; }
is_quiet() { [[ -z $(for node in "$@"; do processes "$node" | xargs -r ps -o comm= -p | grep -v sshd; done) ]]; }
cut_off() { ip link set "$1" down; }
power_off() { cut_off "$1" && signal KILL "$1" && on "$1" find /mnt/scratch -mindepth 1 -delete; }
hold() { touch "/mnt/shared/hold.$1.$2"; }
has_started() { until_true "grep -q '^$1 $2' /mnt/shared/log"; }
counter() { grep -o "\"$1\":[0-9]*" report | cut -d: -f2; }

start() {
  "${job[@]}" "$@" -o out > report 2> warnings &
  running=$!
}

finish() {
  wait "$running"
  diff -r /mnt/shared/expected out
}

# Fails a host in the middle of one phase.
survive() {
  hold "$1" node2
  start /mnt/shared/in "${cluster[@]}" --no-speculation
  has_started "$1" node2
  "${@:2}" node2
  finish
  grep -q 'lost node2' warnings
}

test_three_hosts_give_the_same_bytes_and_leave_nothing() {
  cd /mnt/shared/work
  start /mnt/shared/in "${cluster[@]}"
  finish
  [[ ! -s warnings && $(cut -d' ' -f1,2 /mnt/shared/log | sort -u | wc -l) == 6 && $(counter 'shuffle bytes fetched') -gt 0 ]]
  until_true 'is_quiet "${nodes[@]}"'
  for node in "${nodes[@]}"; do
    [[ -z $(on "$node" ls -A /mnt/scratch) && $(on "$node" stat -c %a /mnt/home/.cache/mrkit) == 700 ]]
  done
}

test_input_only_here_is_streamed_and_a_lookalike_is_not_taken() {
  cp /mnt/shared/in in
  on node1 bash -c "mkdir -p $PWD && tr 1 2 < /mnt/shared/in > $PWD/in && touch -d '$(stat -c %y in)' $PWD/in"
  start in "${cluster[@]}"
  finish
}

test_maps_go_to_their_data() {
  on node3 cp /mnt/shared/in /mnt/local/data
  printf 'node1 rack=a\r\nnode2 rack=b # near\r\n\r\nnode3 rack=b slots=2\r\nnode9\r\n' > hosts
  start node3:/mnt/local/data --hosts hosts --slots 1
  finish
  (($(counter "maps on their data's host") > 0 && $(counter "maps in their data's rack") > 0))
  grep -q 'going on without node9' warnings
}

test_other_users_and_login_shells_do_no_harm() {
  cd /mnt/shared/work
  install -m 600 /mnt/shared/in in
  start in --host tcsh@node1,fish@node2 --mapper rev --reducer 'cat -n'
  finish
  [[ ! -s warnings ]]
}

test_check_and_fetch_use_ssh() {
  mr-jobtracker check --host node1,node2 > findings
  [[ $(grep -c ': ok, ' findings) == 2 ]]
  mr-jobtracker check --host 10.77.0.1 > findings || grep -q 'Host key verification failed' findings
  mr-map-spill /mnt/shared/in --partitions 2 -o /mnt/shared/work/spills
  on node1 cp -r /mnt/shared/work/spills "/mnt/local/it's \$(here)"
  mr-fetch --partition 1 "node1:/mnt/local/it's \$(here)" -o fetched
  mr-reduce fetched | cmp - <(mr-reduce --partition 1 /mnt/shared/work/spills)
}

test_hadoop_jobs_give_hadoops_bytes() {
  local name arguments
  for name in secondary-sort files-cmdenv archives compressed-and-hidden-input aggregate-all; do
    cp -r "$repository/testdata/hadoop/$name" .
    mapfile -t arguments < "$name/args"
    printf '%s\n' "${nodes[@]}" > "$name/hosts"
    (cd "$name" && mr-streaming -D mrkit.hosts=hosts -D dfs.blocksize=200 "${arguments[@]}" && diff -x _SUCCESS out expected)
  done
  cd "$name" && rm -r out
  mr-streaming -D mrkit.slurm=true -D mrkit.nodes=2 "${arguments[@]}"
  diff -x _SUCCESS out expected
}

test_a_table_is_read_where_it_lies() {
  on node2 bash -c '{ echo Title; echo "n;text"; seq -f "%g;\"two@lines\"" 9000 | tr @ "\n"; } | tee /mnt/shared/t.csv > /mnt/local/t.csv'
  mr-jobtracker run node2:/mnt/local/t.csv -o out "${cluster[@]}" --csv --by n:nr --split-size 20K --total-order --partitions 3
  cmp <(cat out/part-*) <(mr-sort --csv --by n:nr /mnt/shared/t.csv)
}

test_a_host_killed_during_map() { survive map power_off; }
test_a_host_killed_during_reduce() { survive reduce power_off; }
test_a_host_frozen() { survive map signal STOP; }

test_a_link_cut() {
  survive reduce cut_off
  until_true 'is_quiet node2'
  # What it left is reclaimed by the next job there.
  [[ -n $(on node2 ls -A /mnt/scratch) ]]
  ip link set node2 up
  ip neighbour flush all
  echo x | mr-jobtracker run -q - -o next --host node2
  until_true '[[ -z $(on node2 ls -A /mnt/scratch) ]]'
}

test_a_host_killed_during_fetch() {
  on node2 tc qdisc add dev eth0 root tbf rate 1mbit burst 20k latency 200ms
  start /mnt/shared/in "${cluster[@]}" --no-speculation
  until_true "on node2 ss -tnp | awk '/mr-tasktracker/ && \$3 > 10000' | grep -q ."
  power_off node2
  finish
}

test_a_full_scratch_disk() {
  on node2 mount -o remount,size=600k /mnt/scratch
  start /mnt/shared/in "${cluster[@]}"
  finish
  grep -q 'node2.*No space left' warnings
}

test_a_flipped_byte_in_map_output() {
  # Nothing is fetched from node2 until the byte has been flipped.
  on node2 nft 'add table ip hold; add chain ip hold in { type filter hook input priority 0; }; add rule ip hold in tcp dport != 22 tcp flags syn drop'
  start /mnt/shared/in "${cluster[@]}"
  until_true "on node2 bash -c 'printf XX | dd of=\$(ls -S /mnt/scratch/*/map-*/*.spill | head -1) bs=1 seek=9000 conv=notrunc,nocreat' 2> /dev/null"
  on node2 nft flush ruleset
  finish
  grep -q 'runs again.*checksum' warnings
}

test_closed_ports_are_said_and_survived() {
  for node in "${nodes[@]}"; do
    on "$node" nft 'add table ip wall; add chain ip wall in { type filter hook input priority 0; }; add rule ip wall in tcp dport != 22 tcp flags syn drop'
  done
  start /mnt/shared/in "${cluster[@]}"
  finish
  grep -q 'goes through this machine' warnings
}

test_a_killed_jobtracker_takes_its_processes_and_resumes() {
  for node in "${nodes[@]}"; do hold reduce "$node"; done
  start /mnt/shared/in "${cluster[@]}"
  has_started reduce node
  kill -s KILL "$running"
  until_true 'is_quiet "${nodes[@]}"'
  rm /mnt/shared/{hold.*,log}
  start /mnt/shared/in "${cluster[@]}" --resume
  finish
  [[ $(grep -c ^map /mnt/shared/log || true) == 0 ]]
}

test_the_shuffle_port_gives_a_stranger_nothing() {
  hold reduce node1
  start /mnt/shared/in "${cluster[@]}" --no-speculation --env SECRET=swordfish
  has_started reduce node1
  local port attempt request
  port=$(on node1 ss -ltnp | awk '/mr-tasktracker/ { sub(/.*:/, "", $4); print $4 }')
  attempt=$(on node1 bash -c 'basename -a /mnt/scratch/*/map-* | head -1')
  request='{"Get":[0,{"resource":{"MapOutput":{"host":0,"attempt":{"task":"'${attempt%.*}'","number":1},"partition":0}},"offset":0,"len":9999}]}'
  openssl req -x509 -newkey ed25519 -nodes -keyout key -out key -subj /CN=job.mrkit.invalid 2> /dev/null
  {
    (exec 3<> "/dev/tcp/node1/$port" && echo "$request" >&3 && cat <&3) || true
    echo "$request" | openssl s_client -quiet -connect "node1:$port" || true
    echo "$request" | openssl s_client -quiet -cert key -connect "node1:$port" || true
  } > answers 2> refusals
  [[ $(wc -c < answers) -lt 20 && $(grep -c alert refusals) == 2 ]]
  # Only the jobtracker's own command line has the value, as it was typed.
  [[ $(pgrep -f 'swordfis[h]') == "$running" ]]
  rm /mnt/shared/hold.*
  finish
}

is_released() { until_true '[[ -z $(squeue --noheader) ]]'; }

test_slurm_gets_an_allocation_and_releases_it() {
  cp /mnt/shared/in in
  start in --slurm --nodes 3 --slurm-arg=--cpus-per-task=2 --slurm-arg --time=5
  finish
  is_released
  [[ $(cut -d' ' -f2 /mnt/shared/log | sort -u | xargs) == "${nodes[*]}" && $(grep -c warning warnings || true) == 0 ]]
  # A quarter of the allocation's 800 MB on each node.
  [[ $(cat "$XDG_STATE_HOME"/mrkit/*/journal | grep -c '"slots":2,"memory":209715200') == 3 ]]
}

test_slurm_is_released_after_a_kill_even_in_the_queue() {
  hold map node1
  start /mnt/shared/in --slurm --nodes 3 --slurm-arg=--exclusive
  has_started map node1
  mr-jobtracker run /mnt/shared/in -o second --slurm --nodes 1 2> /dev/null &
  until_true 'squeue --noheader --states=pending | grep -q .'
  kill -s KILL $!
  until_true '! squeue --noheader --states=pending | grep -q .'
  kill -s KILL "$running"
  is_released
  until_true 'is_quiet "${nodes[@]}"'
}

test_a_cancelled_batch_job_resumes() {
  cd /mnt/shared/work
  mkdir bin
  cp "$(dirname "$(command -v mr-jobtracker)")"/mr-{jobtracker,tasktracker,map-spill,reduce} bin
  export PATH=$PWD/bin:$PATH XDG_STATE_HOME=$PWD/state
  printf '#!/bin/bash\n%s\n' "$(printf '%q ' "${job[@]}" /mnt/shared/in -o out --slurm --resume --slots 1)" > job.sbatch
  for node in "${nodes[@]}"; do hold reduce "$node"; done
  local id
  id=$(sbatch --parsable --nodes 3 job.sbatch)
  has_started reduce node
  scancel "$id"
  is_released
  rm /mnt/shared/{hold.*,log}
  # From another node, and without the first.
  sbatch --quiet --wait --nodes 2 --nodelist node2,node3 job.sbatch
  diff -r /mnt/shared/expected out
  [[ $(grep -c ^map /mnt/shared/log) == "$(grep -c '"launched".*"map-.*"node1"' state/mrkit/*/journal)" ]]

  echo 'to be or not to be' > text
  sbatch --quiet --wait "$repository/examples/job.sbatch" text counts
  [[ $(xargs < counts/part-00000) == 'be 2 not 1 or 1 to 2' ]]
}

reset() {
  for node in "${nodes[@]}"; do
    signal KILL "$node"
    ip link set "$node" up
    on "$node" bash -c 'nft flush ruleset; tc qdisc del dev eth0 root 2> /dev/null; ip neighbour flush all
      mount -o remount,size=2g /mnt/scratch; find /mnt/scratch /mnt/local -mindepth 1 -delete'
  done
  ip neighbour flush all
  rm -rf /mnt/shared/{hold.*,log,work} /mnt/local/*
  mkdir /mnt/{shared,local}/work
  touch /mnt/shared/log
}

seq 3000000 > /mnt/shared/in
"${job[@]}" /mnt/shared/in -o /mnt/shared/expected > /dev/null
(($# > 0)) || mapfile -t all < <(compgen -A function test_)
passed=0 failed=0
set +e
for test in "$@" "${all[@]}"; do
  reset
  SECONDS=0
  # Not the condition of an `if`, where bash would ignore -e.
  (
    cd /mnt/local/work
    trap 'jobs -p | xargs -r kill' EXIT
    set -ex
    "$test"
  ) > /run/cluster/trace 2>&1
  status=$?
  if ((status == 0)); then
    echo "ok $test ($SECONDS s)"
    passed=$((passed + 1))
  else
    echo "FAILED $test"
    tail -n 15 /run/cluster/trace /mnt/{local,shared}/work/{warnings,slurm-*} 2> /dev/null
    failed=$((failed + 1))
  fi
done
echo "$passed passed, $failed failed"
((failed == 0))
