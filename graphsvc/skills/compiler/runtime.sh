set -eo pipefail

fail() { printf '%s\n' "$1" >&2; exit "${2:-2}"; }

# Prints a command, with each value in $secrets replaced.
secrets=()
print_command() {
  local word secret
  printf '+'
  for word in "$@"; do
    for secret in "${secrets[@]}"; do [ -z "$secret" ] || word=${word//"$secret"/HIDDEN}; done
    printf ' %q' "$word"
  done
  printf '\n'
} >&2

# Runs a command unless this is a dry run. Values are only ever passed as arguments.
step() {
  print_command "$@"
  [ -n "$dry_run" ] || "$@"
}
#: capture_step
# Like step, and stores the command's output in $output.
capture_step() {
  local status=0
  print_command "$@"
  output=''
  [ -z "$dry_run" ] || return 0
  output=$("$@" 2>&1) || status=$?
  printf '%s\n' "$output"
  return "$status"
}
#: prompt_value
# Reads the value of the parameter $1 from the terminal into $answer.
prompt_value() {
  answer="<$1>"
  [ -z "$dry_run" ] || return 0
  [ -t 0 ] || fail "No earlier step printed a value for --$1. Give one."
  read -r -p "$1: " answer
}
#: run_in_directory
# Resolves $1 against the working directory, or else the root of the checkout.
# There is no subshell, so that the effect of `source` persists.
run_in_directory() {
  local previous=$PWD status=0
  if [ ! -d "${1:-.}" ] && root=$(git rev-parse --show-toplevel 2>/dev/null); then cd -- "$root"; fi
  { cd -- "${1:-.}" && "${@:2}"; } || status=$?
  cd -- "$previous"
  return "$status"
}
#: require_operand
require_operand() {
  local value
  for value in "${@:2}"; do
    case $value in -*) fail "A value of --$1 may not begin with a dash." ;; esac
  done
}
#: require_plain_word
# For a value that a program may execute, or that is part of a path to be deleted.
require_plain_word() {
  local value
  for value in "${@:2}"; do
    case $value in *[!A-Za-z0-9._+-]*) fail "A value of --$1 may hold only letters, digits and . _ + -" ;; esac
  done
}
#: write_output
write_output() { if [ -n "$1" ]; then "${@:2}" >"$1"; else "${@:2}"; fi; }
#: append_output
append_output() { if [ -n "$1" ]; then "${@:2}" >>"$1"; else "${@:2}"; fi; }
#: read_input
read_input() { if [ -n "$1" ]; then "${@:2}" <"$1"; else "${@:2}"; fi; }
#: pass_text
pass_text() { if [ -n "$1" ]; then "${@:2}" <<<"$1"; else "${@:2}"; fi; }
#: defer_step
# Stores a command, which read_pipe then runs as the input of the next one.
defer_step() { pipe_source=("$@"); print_command "$@"; }
read_pipe() { (cd -- "$start_directory" && "${pipe_source[@]}") | "$@"; }
start_directory=$PWD
