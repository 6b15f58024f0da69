hawser-exec(1)

# NAME

hawser-exec - run a command, a batch of them, or one on many hosts

# SYNOPSIS

*hawser exec* [_options_] _DEST_ [*--*] _COMMAND_ [_ARG_...]

*hawser exec* [_options_] *--batch* _FILE_ _DEST_

*hawser exec* [_options_] *-H* _LIST_ | *--hosts* _FILE_ [*--*] _COMMAND_ [_ARG_...]

# DESCRIPTION

One word is a line for the account's shell, and is sent as typed. Several words
are a program and its arguments, which arrive byte for byte under any Unix shell.
A command is never run twice.

One command gets standard input, and its output passes unchanged. With many hosts
each gets all of standard input, unless that is a terminal; a batch gets none.
Then each line of output begins with its host or its batch line's number, and a
summary on standard error closes the run.

A _FILE_ may be *-*, and may have CRLF, a byte-order mark, blank lines and
comments that begin with *#*.

# OPTIONS

*hawser*(1) has the common options, among them *--json*, *--wait*,
*--max-sessions* and *--connections*.

*-n*
	Give the command no input.

*-t*
	Run on a terminal, if standard input is one. *-tt* does so in any case.

*-T*
	Use no terminal, which is the default.

*-A*
	Forward the agent.

*--timeout* _SECONDS_
	Stop the command this long after it starts: TERM, then KILL a second later.

*--cwd* _DIR_
	Run in this directory. If it cannot be entered, the command does not run.

*--env* _K_[=_V_]
	Set a variable, or pass on one of ours. *AcceptEnv* does not matter, and the
	value is on no remote command line. May be repeated.

*--login*
	Run under */bin/sh -lc*.

*--max-output* _BYTES_
	Keep the first and last halves of each stream, and count the rest. The
	default is 16M with *--json* or *--group*, and otherwise no cap.

*--charset* _NAME_
	The remote character set, for the command and its output. *iconv -l* lists
	the names.

*--batch* _FILE_
	Run each line of _FILE_, side by side. They start in order.

*-H* _LIST_
	Run on these hosts, such as a,b,web[01-20]. May be repeated.

*--hosts* _FILE_
	Run on the hosts in _FILE_, one on each line. May be repeated.

*--parallel* _N_
	Hosts at once, in the order given. The default is 64.

*--max-failures* _N_
	After _N_ hosts have failed, let running commands finish and start no more.

*--failed-to* _FILE_
	Write the hosts that did not succeed, ready for *--hosts*.

*--group*
	Print identical output once, under the names of its hosts.

# EXIT STATUS

A usage error exits 2. A batch or a run on many hosts exits 0 if every command
exited 0, and otherwise 1. One command exits with its own status, or else:

128 + _N_
	It was killed by signal _N_.

124
	Its deadline passed.

130
	It was interrupted.

141
	Our output was a closed pipe.

255
	It did not start, or its fate is unknown. *--json* tells these from a status
	of 255, by an *outcome* of *not_started*, *unknown* or *exited*.

# NOTES

Dropbear, TinySSH, and OpenSSH before 9.8 when the user is root, pass no signal to
a command's process group. There an interrupt can stop only a command that has
*--timeout*, *--cwd*, *--env* or *--login*. Whenever a stop is not confirmed, the
message says that the command may still be running.

# EXAMPLES

```
hawser exec web1 'df -h | sort'
hawser exec --cwd /srv/app --env TOKEN --timeout 5m web1 make deploy
hawser exec --json --batch jobs.txt web1
hawser exec -H 'web[01-20]' --parallel 4 --max-failures 1 ./restart
```

# SEE ALSO

*hawser*(1), *ssh*(1)
