"""The `graphsvc` command line: one module for each group of commands, with `*_formatting` modules beside them."""
