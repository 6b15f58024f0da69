hawser-shell(1)

# NAME

hawser-shell - open a terminal on a remote host

# SYNOPSIS

*hawser shell* [_options_] _DEST_ [_COMMAND_ [_ARG_...]]

# DESCRIPTION

Runs the account's shell, or _COMMAND_, on a remote terminal. One _COMMAND_ word
is a shell line; several arrive unchanged. If standard input is not a terminal,
no remote one is used.

TERM, the window's size, SendEnv and SetEnv are passed on. So are the terminal's
modes, with libssh 0.11 or later. The local terminal is restored on every way out.

# OPTIONS

See *hawser*(1) for the common options. With *--json* the terminal's output goes
to standard error.

*-A*, *-a*
	Forward the agent, or do not, whatever ForwardAgent says.

*-e* _CHAR_
	The escape character: one character, ^ and a letter, or none.

*-t*, *-tt*
	Ask for a terminal; with *-tt*, even if standard input is not one.

*-T*
	Use no terminal.

*-L* _SPEC_, *-R* _SPEC_, *-D* _SPEC_
	Forward ports meanwhile, as in *hawser-tunnel*(1).

# ESCAPES

They count only at the start of a line.

*~.*
	Disconnect.

*~^Z*
	Suspend.

*~?*
	List the escapes.

*~~*
	Send the escape character.

# EXIT STATUS

That of the remote program, or 128 plus the number of the signal that killed it.
130 after *~.* or a signal here. 255 if it did not start, or the connection was
lost.

# SEE ALSO

*hawser*(1), *hawser-exec*(1), *ssh_config*(5)
