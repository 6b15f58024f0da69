hawser(1)

# NAME

hawser - commands, terminals, files and tunnels over shared SSH connections

# SYNOPSIS

*hawser* _COMMAND_ [_options_] [_arguments_]

*hawser* *help* [_COMMAND_ | *options*]

*hawser* *--version*

# DESCRIPTION

*hawser* carries its work over a few shared connections to stock SSH servers. It
reads *ssh_config*(5), and uses the keys, agent and known hosts that *ssh*(1)
does. Work beyond a server's session limit waits its turn. A background pool
keeps idle connections for three minutes, so the next command needs no login.

_DEST_ is an alias, _user_@_host_ or ssh://_user_@_host_:_port_. A remote path is
_DEST_:_PATH_. Options come before _DEST_ or the first path.

# COMMANDS

*exec*
	Run a command on one host or many. See *hawser-exec*(1).

*shell*
	Open a terminal. See *hawser-shell*(1).

*cp*
	Copy files and folders. See *hawser-cp*(1).

*ls*, *mkdir*, *mv*, *rm*
	List, make, rename and remove remote files.

*tunnel*
	Forward ports, and keep them up. See *hawser-tunnel*(1).

*status*, *stop*
	Show or close the background pool's connections.

# COMMON OPTIONS

A time is in seconds, may have a fraction, and may end in *ms*, *s*, *m* or *h*.
A size is in bytes, and may end in *K*, *M* or *G*, which are powers of 1024.

*-F* _FILE_
	Read this ssh_config in place of the user's and the system's.

*-o* _OPTION_
	An ssh_config setting. The first value given for a setting wins.

*-i* _FILE_
	Log in with this private key. May be repeated.

*-J* _HOPS_
	Go through these jump hosts, separated by commas.

*-4*, *-6*
	Use only IPv4, or only IPv6.

*-C*
	Compress.

*-l* _USER_
	Log in as this user.

*-p* _PORT_
	The server's port. It is *-P* for *cp*, *ls*, *mkdir*, *mv* and *rm*.

*--max-sessions* _N_
	Sessions on one connection, 1 to 100. The default is 10.

*--connections* _N_
	The most connections to one host, 1 to 64. By default commands and terminals
	use one, while transfers, tunnels and jump hosts may grow to four.

*--no-pool*
	Work in this process, and leave nothing running.

*--password-file* _FILE_
	Take the password from the first line of _FILE_, or of standard input for *-*.

*--guard* _NAME_=_N_
	Change a limit that cuts off a misbehaving peer; 0 turns it off.
	*hawser help options* lists the guards and their defaults.

*--json*
	Print one JSON object a line on standard output. Each has a "type". A failure
	of the whole run has the type "error". An "error" member is null, or has a
	stable "code", a "message" and the "hop" concerned.

*--wait* _SECONDS_
	The deadline for connecting and queueing. By default connecting gives up
	after 30 seconds, and queueing does not.

*-v*, *--verbose*
	Show the route and each login attempt. Twice, show each channel as well.

*-q*, *--quiet*
	Show errors only.

*-h*, *--help*
	Describe the command.

# ENVIRONMENT

*HAWSER_NO_POOL*
	As *--no-pool*, unless it is empty or 0.

*HAWSER_IDENTITY*
	The text of a private key.

*HAWSER_HOST_KEY*
	Public keys or SHA256 fingerprints. No other host key is trusted.

*HAWSER_RUNTIME_DIR*
	The folder of the background pool's socket. The default is a private folder
	under *XDG_RUNTIME_DIR* or the temporary directory.

*NO_COLOR*
	Turns colour off. Colour and progress appear only on a terminal.

# SIGNALS

SIGINT, SIGTERM and SIGHUP cancel the work and wait for it to stop. A second one
ends the wait.

# EXIT STATUS

0 on success, 1 if any part failed, and 2 on a usage error. *exec* and *shell*
pass on the remote status. If the reader of standard output goes away, the run
ends quietly with 141.

# SEE ALSO

*hawser-ssh*(1), *ssh*(1), *ssh_config*(5)
