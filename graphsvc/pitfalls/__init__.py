"""Pitfalls: the causes of recurring failures, their fixes, and the conditions under which agents are warned.

A failure is a call that failed or was denied, or an error in a result that the log marks as a success. A person's
rejection is not one. Groups that the same change fixed are merged. Listing needs two root sessions, or three for a
missing path or a test error without a fix. One is enough if an installed program or the shell rejected a word that the
error names, or if a missing program had a fix. Counts cover the whole history; triggers, fixes and sources come from
the latest 100 sessions with the failure.

A command gets no warning if it failed in only one directory and now runs in another, if its line handles the cause (it
sets `PATH`, installs the program or has a `||` fallback), or if the error depends on a changing state. If some commands
in a scope succeeded, the scope narrows to the machines, accounts and projects where none did. A machine is the home
that imported a session, with the operating system and account of its working directory.

A warning fades after two later successes, or after one if it had failed in at most three sessions. A global
installation counts as a success. A pitfall with no trigger fades when enough later sessions ran its action.

A fix is served only if:
- the call that worked has the same action or, with another tool, the same path or URL;
- applying it to the failed command gives the command that worked, which is otherwise shown whole;
- it worked in at least a quarter of the sessions that recovered;
- the rewritten command parses, and differs from the original only by that change;
- it worked in this project, if it names a project's own command, path, container or environment.

A briefing ranks pitfalls by their sessions, halved for every 30 days of age, and slightly by the calls lost. A pitfall
of other projects has less weight, and needs several projects or a cause in the shell.
"""
