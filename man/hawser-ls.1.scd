hawser-ls(1)

# NAME

hawser-ls - list remote files and folders

# SYNOPSIS

*hawser ls* [_options_] _DEST_*:*_PATH_...

# DESCRIPTION

Prints one name a line, sorted by bytes. With several paths or *-r*, each line is a
path, and with several hosts it begins with its host. Paths may hold *~* and the
shell's wildcards. Control characters and invalid UTF-8 are shown as \\xNN.

# OPTIONS

*hawser*(1) has the common options, among them *-P*, *--json* and *--wait*.

*-l*, *--long*
	Show mode, owner, group, size, time and a link's target. If the next word is
	neither an option nor a remote path, *-l* names the user, as in other commands.

*-h*
	With *-l*, show sizes such as 1.5 MiB. The help is *--help* here.

*-a*, *--all*
	Show names that begin with a dot.

*-d*
	Show folders themselves, not what is inside.

*-r*, *-R*, *--recursive*
	List the folders inside too. Links are not followed.

*-0*, *--null*
	Print exact names, each ended by a NUL.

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
