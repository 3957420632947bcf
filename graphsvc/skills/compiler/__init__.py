"""Compiles the successful runs of a cluster into a candidate skill.

The stages are: `runs` reduces each trace to the steps that mattered; `step_order` merges those into one sequence;
`alignment` turns each step into a template; `backtest` replays the runs; `gate` accepts or refuses the result; and
`candidates` renders its files.

The latest 64 successful runs are compiled. Failed attempts, repeated checks, a pipe into `head` or `grep`, and an
`export` in a call of its own are dropped. A step that sets up or reverses another is included.
- A word that varies is a parameter. So is an id, message, branch, temporary or home path, or secret that does not.
- A value that an earlier step always printed is captured from that step.
- A step that at least 15% of the runs have is optional. An option of a dangerous step never is, since it may be what
  limits the step.
- A step that repeats a varying number of times, must follow even a failure, or is not Bash becomes an instruction.
- Words of success that a step always printed become the final check.

The back-test uses up to eight folds. A run is reproduced if one value for each parameter gives the same commands in the
same order. Its additional reads and checks are ignored; any other additional step counts against it, unless it came
last and reversed none.
"""
