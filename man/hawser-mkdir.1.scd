hawser-mkdir(1)

# NAME

hawser-mkdir - make remote folders

# SYNOPSIS

*hawser mkdir* [_options_] _DEST_*:*_PATH_...

# DESCRIPTION

Makes each folder. A path may begin with *~*, and takes no wildcards.

# OPTIONS

*hawser*(1) has the common options, among them *-P*, *--json* and *--wait*.

*-p*, *--parents*
	Make missing parents. A folder that exists is fine.

*-m*, *--mode* _MODE_
	The new folder's mode, in octal, whatever the server's umask.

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
