hawser-status(1)

# NAME

hawser-status - show the background pool's connections, and why work waits

# SYNOPSIS

*hawser status* [_options_] [_DEST_]

# DESCRIPTION

The background pool keeps logins, and lends their channels to every *hawser* and
*hawser-ssh* of the same user. It starts on first use, and exits when it holds
nothing. This command never starts it.

For each connection it shows the route, the session slots in use (leases), the
work that waits for one and why, forwarded flows, rates, the round trip and the
time until it expires. A connection that recently failed is shown with its error.
With _DEST_, only that host's connections are shown.

# OPTIONS

See *hawser*(1) for the common options.

*--json*
	Print an object of type *pool*, then one of type *connection* for each.

*--wait* _SECONDS_
	How long the pool may take to answer. The default is 5.

# ENVIRONMENT

*HAWSER_RUNTIME_DIR*
	The folder of the pool's socket.

# EXIT STATUS

0, also if no pool is running; 1 if the pool does not answer, and 2 on a usage
error.

# SEE ALSO

*hawser*(1), *hawser-stop*(1)
