"""Generates the shell script with which a hook starts the service in the background, or shows why it cannot."""

import os
import shlex
import shutil
import sys

from graphsvc.config.files import create_private_directory, write_private_file
from graphsvc.config.hook_files import HookFiles
from graphsvc.config.notices import format_notice
from graphsvc.config.supervision import MAX_BACKOFF_SECONDS

SERVICE_PART = "service"
CURL_TIMEOUT_STATUS = 28
START_GRACE_SECONDS = 5
"""For this long after one hook has spawned `graphsvc resume`, other hooks spawn none."""
PROBE_INTERVAL_SECONDS = 60
"""The same after a timeout. It is longer, because most timeouts come from a machine that is already overloaded."""

# A hook script sources this in `hooks/`. It has set curl's `status`, and `event` if a notice is queued.
_TEMPLATE = """\
# Written by `graphsvc up` or `graphsvc sync`, and removed by `graphsvc down`.
case $event in
  '' | *'"SessionEnd"'* | *'"SubagentStart"'*) ;; # Agents do not show the response to these.
  *) mv {notice} {shown_notice} && cat {shown_notice} ;;
esac
(
  now=$(date +%s) deadline=0 deadline_file={deadline} grace={grace}
  [ "$status" = {timeout_status} ] && deadline_file={probe_deadline} grace={probe_interval}
  read -r deadline <"$deadline_file"
  [ "$deadline" -gt "$now" ] && [ "$deadline" -le $((now + {max_wait})) ] && exit
  echo $((now + grace)) >"$deadline_file"
  unset PYTHONHOME
  {command}
  status=$?
  # `resume` reports the failures that it can. A hard link also works on a full disk.
  if [ "$status" -gt 0 ] && [ "$status" -lt 128 ]; then
    ln {default_notice} {outage_marker} && ln {default_notice} {notice}
  fi
) </dev/null >/dev/null 2>&1 &
"""


def write_start_script(files: HookFiles) -> None:
    default_notice = create_private_directory(files.directory) / "default-notice.json"
    write_private_file(
        default_notice,
        format_notice(
            f"The service is down, and {sys.executable} could not start it: graphsvc was moved or removed, or the disk "
            "is full. Agents get no warnings until `graphsvc up` succeeds."
        ),
    )
    # In a session of its own, the process survives an agent that kills the hook's process group. macOS has no setsid.
    launcher = [setsid] if (setsid := shutil.which("setsid")) else []
    variables = {"GRAPHSVC_HOME": str(files.home), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    assignments = (f"{name}={shlex.quote(value)}" for name, value in variables.items())
    script = _TEMPLATE.format(
        command=" ".join([*assignments, shlex.join([*launcher, sys.executable, "-P", "-m", "graphsvc", "resume"])]),
        notice=files.notice.name,
        shown_notice=files.shown_notice.name,
        default_notice=default_notice.name,
        outage_marker=files.get_outage_marker(SERVICE_PART).name,
        deadline=files.start_deadline.name,
        grace=START_GRACE_SECONDS,
        timeout_status=CURL_TIMEOUT_STATUS,
        probe_deadline=files.probe_deadline.name,
        probe_interval=PROBE_INTERVAL_SECONDS,
        max_wait=int(2 * MAX_BACKOFF_SECONDS),
    )
    write_private_file(files.start_script, script)
