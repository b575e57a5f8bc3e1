#!/bin/sh
# A worker that does what each task's parameter `do` says, as worker.py does. Its argument, if any,
# is a quirk of the whole process. It notes each task in the file `ran`, as "INDEX PID".
quirk=${1-}

send() {
  printf '%s\n' "$1" >&"$SCHEDD_WORKER_FD"
}

# Sets $value to the word or number under this key of $request. It starts no program, so that a
# trial is as quick as can be.
field() {
  value=
  case $request in *\""$1"\":*) ;; *) return ;; esac
  value=${request#*\""$1"\":}
  value=${value%%[,\}]*}
  value=${value# }
  value=${value#\"}
  value=${value%\"}
}

answer() {
  send "{\"id\": $id, \"results\": [$1]}"
}

wait_for_gate() {
  while [ ! -e gate ]; do sleep 0.02; done
  touch "passed-$index"
}

echo starting
case $quirk in
  never-ready) exec sleep 600 ;;
  dies-starting) exit 5 ;;
esac
send '{"ready": true}'

while read -r request <&"$SCHEDD_WORKER_FD"; do
  field id && id=$value
  field job && job=$value
  field index && index=$value
  field 'do'
  action=$value
  [ "$action" != save ] || trap 'touch gate' TERM
  echo "out $index"
  echo "err $index" >&2
  echo "$index $$" >>ran
  result="{\"pid\": $$, \"job\": $job, \"index\": $index, \"rank\": ${RANK-0}}"
  case $action in
    gated | save) wait_for_gate ;;
    report) schedctl report "reported=$index" --step 1 ;;
    null) result=null ;;
    number) result=42 ;;
    nan) result='{"loss": NaN}' ;;
    crash) exit 3 ;;
    crash-rank-1) [ "$RANK" = 0 ] || exit 3 ;;
    exit-0) exit 0 ;;
    hang) exec sleep 600 ;;
    hog) head -c 300M /dev/zero | tail -c 300M | { sleep 600; } ;;
    nonsense) send 'hello there' && continue ;;
    wrong-id) id=$((id + 1000)) ;;
    wrong-count) result='1, 2' ;;
    close) eval "exec $SCHEDD_WORKER_FD>&-" && exec sleep 600 ;;
    item-error)
      send "{\"id\": $id, \"results\": [null], \"errors\": {\"0\": \"diverged\"}}"
      continue
      ;;
    batch-error) send "{\"id\": $id, \"error\": \"diverged\"}" && continue ;;
  esac
  answer "$result"
  [ "$quirk" != one-answer ] || exit 0
done

if [ "$quirk" = stubborn ]; then
  trap '' TERM
  exec sleep 600
fi
echo $$ >>saw-end-of-file
