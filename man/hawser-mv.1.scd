hawser-mv(1)

# NAME

hawser-mv - rename or move files on a host

# SYNOPSIS

*hawser mv* [_options_] _DEST_*:*_SOURCE_... _DEST_*:*_TARGET_

# DESCRIPTION

Moves the sources into _TARGET_ if that is a folder, or else renames the one source.
Sources may hold *~* and the shell's wildcards. All paths must be on one host and one
file system. An existing file is replaced in one step; a server that cannot do so
leaves both files as they were.

# OPTIONS

*hawser*(1) has the common options, among them *-P*, *--json* and *--wait*.

*-n*, *--no-clobber*
	Leave a source whose target exists.

*-T*
	_TARGET_ is the new name, even if it is a folder.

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
