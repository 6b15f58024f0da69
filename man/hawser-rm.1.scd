hawser-rm(1)

# NAME

hawser-rm - remove remote files and folders

# SYNOPSIS

*hawser rm* [_options_] _DEST_*:*_PATH_...

# DESCRIPTION

Removes each path. Paths may hold *~* and the shell's wildcards, which are all expanded
before anything is removed. A link is removed, never followed. */*, *~* and a path that
ends in *.* or *..* are refused.

# OPTIONS

*hawser*(1) has the common options, among them *-P*, *--json* and *--wait*.

*-r*, *-R*, *--recursive*
	Remove folders with all inside.

*-f*, *--force*
	A path that does not exist is fine.

*--literal*
	Take wildcards, braces and backslashes in remote paths as they stand.

*--timeout* _SECONDS_
	Give up on a host this long after its work starts.

*-H* _LIST_, *--hosts* _FILE_
	Work on many hosts, where *:*_PATH_ is that path on each. *--parallel* _N_,
	*--max-failures* _N_ and *--failed-to* _FILE_ are as in *hawser-exec*(1).

# EXIT STATUS

0 on full success, 1 if any part failed or the run was interrupted, and 2 on a
usage error.

# SEE ALSO

*hawser*(1), *hawser-cp*(1)
