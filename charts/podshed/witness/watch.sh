# The witness, for busybox ash. It waits until no exec'd process is left in its target, and then reports.
# The chart puts findings.awk in $findings. In podshed/marks, witness.py has the arguments, and findings.py
# the report.
# Times are in hundredths of a second since the node's boot, as in /proc.
id=$1 wait=$(($3 * 100)) probe=$(($4 * 100)) since=$5 may_ask=$6 fate=$7 linger=$8 pod="$9 -n ${10}"
admitted=${11}
exec 3>/dev/termination-log 2>/dev/null
echo 1000 >/proc/self/oom_score_adj

clock() {
  read -r now _ </proc/uptime
  now=${now%.*}${now#*.}
}

# A process's name may hold anything, so its fields are counted from the last bracket.
describe() {
  line=
  read -rd '' line <"$1/stat"
  set -- ${line##*) }
  session=$4 tty=$5 start=${20}
  [ "$start" ]
}

# The target's processes that have no parent: its main process, and what came by exec.
look() {
  clock
  found=$(busybox grep -ls ') . 0 ' /proc/[0-9]*/stat)
  [ $? -le 2 ] || exit 1
  found=$(busybox grep -ls "$id" /dev/null ${found//stat/cgroup})
  [ $? -le 2 ] || exit 1
  found=${found//\/cgroup/}
}

# Nothing is written unless the open file is a terminal. A stopped terminal blocks, hence the background.
tell() {
  case $fate in
  off) return ;;
  evict) words="The pod will be replaced $linger after its last session ends." ;;
  dry-run) words="But for a dry run, the pod would be replaced $linger after its last session ends." ;;
  open) words="The pod may be replaced after it: see kubectl podshed status." ;;
  *) words="The pod is marked, and stays." ;;
  esac
  words="this session is recorded. $words To hold it: kubectl podshed hold $pod --for 1h --reason TEXT"
  for fd in 1 2 0; do
    if [ -c "$1/fd/$fd" ]; then
      { [ -t 1 ] && printf '\r\npodshed: %s\r\n' "$words"; } 1<>"$1/fd/$fd" &
      return
    fi
  done
  false
}

# A process's files and terminal are open to its own user alone, and an image's user is in no pod's spec.
ask_for_user_of() {
  set -- $(busybox awk '/^[UG]id:/ {print $2}' "$1/status" /proc/self/status)
  if [ $# = 4 ] && [ "$1 $2" != "$3 $4" ]; then
    echo "{\"user\":[$1,$2]}" >&3
    exit
  fi
}

# busybox date may lack fractions of a second, but the folder of a new process has them.
export TZ=UTC LC_ALL=C
clock
wall=$(busybox stat -Lc '%Z %z' /proc/self)
fraction=${wall#*.}
boot=$((${wall%% *}${fraction:0:2} - now))

look
began=$now left=$now sure=false matched=false
for process in $found; do
  if describe "$process" && [ "$start" -le "${born:-$start}" ]; then
    main=$process born=$start main_session=$session
  fi
done

while :; do
  alive= visitor= oldest=$now was_there=$is_there was_sure=$is_sure is_there= is_sure= was_told=$told told=
  for process in $found; do
    describe "$process" || continue
    # The working directory keeps the way to the target's files, also once the process has gone.
    [ "$root" ] || { cd "$process/root" && root=true; }
    if [ "$process $start" = "$main $born" ]; then
      alive=true
      continue
    fi
    [ "$start" -ge "$oldest" ] || oldest=$start
    # An exec probe looks the same, but has no terminal, and is killed at its time-out.
    age=$((now - start))
    if [ "$tty" != 0 ] || [ $probe = 0 ] || [ $age -gt $((probe + 100)) ]; then
      is_sure=true is_there=true visitor=$process
      # The one session that was admitted has arrived, so there is none to wait for.
      delay=$((boot + start - admitted))
      [ $delay -lt -25 ] || [ $delay -gt 100 ] || matched=true wait=0
    elif [ $age -ge 100 ]; then
      is_there=true
    fi
    case $tty$was_told in
    0*) ;;
    *" $process:$start "*) told="$told $process:$start " ;;
    *) tell "$process" && told="$told $process:$start " ;;
    esac
  done
  if [ ! "$alive" ]; then
    echo '{"blind":true}' >&3
    exit
  fi
  [ "$may_ask" = no ] || [ -e "${visitor:-$main}/root/." ] || ask_for_user_of "${visitor:-$main}"
  may_ask=no
  # The verdict on the first terminals is known. A later one may fall under another rule.
  [ "$fate" != stay-so-far ] || fate=open
  [ ! "$was_there" ] || left=$now sure=${was_sure:-false}
  [ "$is_sure" ] || [ $((oldest - began)) -lt $wait ] || break
  busybox sleep 1
  look
done
echo "{\"clear\":$((oldest - began)),\"quiet\":$((now - left)),\"sure\":$sure,\"matched\":$matched}" >&3

# The container's own files, and its emptyDirs on disk or in memory. Every other mount is left alone.
list_files() {
  set -f -o pipefail
  set -- .
  for mount in $(busybox awk '$4 ~ /\/kubernetes\.io~empty-dir\// ||
    / - tmpfs / && $4 == "/" && $6 ~ /^rw/ && $5 !~ /^\/(dev$|proc\/|sys\/)/ {print $5}' "$main/mountinfo"); do
    set -- "$@" ".$(printf %b "${mount//\\/\\0}")"
  done
  mounts=$(busybox awk '{gsub(/\\[0-7][0-7][0-7]|[^a-zA-Z0-9\/._-]/, "?", $5); print "-path ." $5 " -o"}' \
    "$main/mountinfo")
  [ "$mounts" ] || return
  {
    printf '%s\0' "$@"
    busybox find "$@" -xdev -mindepth 1 \( $mounts -path '' \) -prune -o -print0
  } | busybox xargs -0 busybox stat -c '%z %A %n//' && echo whole || echo gaps
}

# A mount that hangs would hang the walk, so it runs beside a clock.
(
  { [ ! "$root" ] || list_files; } | busybox awk -v id="$id" -v since="$since" -v boot="$boot" \
    -v main_session="$main_session" "$findings" /proc/[0-9]* >&3
) &
deadline=$((now + 500))
while kill -0 $! && [ "$now" -lt $deadline ]; do
  busybox sleep 0.1
  clock
done
