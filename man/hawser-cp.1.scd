hawser-cp(1)

# NAME

hawser-cp - copy files and folders to, from and between hosts

# SYNOPSIS

*hawser cp* [_options_] _SOURCE_... _TARGET_

# DESCRIPTION

Each path is local, or _DEST_*:*_PATH_, or *-* for standard input or output. Paths
mean what they mean to *scp*(1). A remote one begins at the login folder, which *~*
also names, and a remote source may hold the shell's wildcards and braces. With
many hosts, downloads land in _TARGET_/_HOST_/.

A file is written under a temporary name and renamed when whole, so an interrupted
run leaves the old one intact. A replaced file keeps its mode and owner. A lost
connection is redialled. A file that fails is reported, and the rest go on.

The server needs only SFTP.

# OPTIONS

*hawser*(1) has the common options, among them *-P*, *--json* and *--wait*.

*-r*, *-R*, *--recursive*
	Copy folders. A link named as a source is followed; links inside stay links.

*-p*, *--preserve*
	Keep modes and times.

*-a*
	Both *-r* and *-p*.

*-T*
	_TARGET_ is the copy itself, even if it is a folder.

*-u*, *--update*
	Skip files of equal size and whole-second time, and keep times.

*--resume*
	Continue the large files of an interrupted run.

*--inplace*
	Write straight into targets, so that a failure leaves them in part.

*--allow-changing*
	Accept a source that changes while it is read, such as a live log.

*--sync*
	Flush each file to disk before its rename, where the server can.

*--exclude* _PATTERN_, *--exclude-from* _FILE_
	Leave out what matches. A pattern without a slash matches a name at any depth,
	one with a slash the path below the source, and a final slash only folders.

*-n*, *--dry-run*
	Print what would be copied, and change nothing.

*--limit-rate* _BYTES_
	Most bytes a second for the whole run, such as *10M*. As in *scp*(1), *-l* with a
	number is a limit in Kbit/s.

*--channels* _MODE_
	Use at most *one* channel, *siblings* on one connection, or extra *connections*,
	which is the default.

*--retry-for* _SECONDS_
	Redial until this long passes without progress. The default is 600; 0 means never.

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

# EXAMPLES

```
hawser cp -rT --update site web1:/srv/site
pg_dump app | hawser cp - backup:app.sql
hawser cp -H 'web[01-20]' ':/var/log/app/*.log' logs
```

# SEE ALSO

*hawser*(1), *hawser-ls*(1), *hawser-mkdir*(1), *hawser-mv*(1), *hawser-rm*(1)
