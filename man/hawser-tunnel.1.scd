hawser-tunnel(1)

# NAME

hawser-tunnel - forward ports over SSH, and keep them up

# SYNOPSIS

*hawser tunnel* [_options_] [*-L* _SPEC_] [*-R* _SPEC_] [*-D* _SPEC_]... _DEST_

*hawser tunnel* [_options_] *-W* _HOST_:_PORT_ _DEST_

# DESCRIPTION

Forwards ports until it is interrupted. The rules are those given here, and the
LocalForward, RemoteForward and DynamicForward lines of *ssh_config*(5). One that
cannot bind at the start is an error.

After a lost connection it redials, with growing pauses. Local ports stay bound
and new flows wait; remote ports are bound again. Flows that were cut are reset.
A rejected login or a changed host key ends the tunnel.

A rule listens on loopback unless it has an _ADDRESS_, where \* means all. Port 0
takes any free port. An IPv6 address goes in brackets. The path of a Unix socket
may stand for either end, except for the end of *-R* that listens.

# OPTIONS

See *hawser*(1) for the common options.

*-L* [_ADDRESS_:]_PORT_:_HOST_:_PORT_
	Listen here, and have the server connect to _HOST_.

*-R* [_ADDRESS_:]_PORT_[:_HOST_:_PORT_]
	Listen on the server, and connect to _HOST_ from here. Without a _HOST_, be a
	SOCKS proxy for clients on the server, within PermitRemoteOpen.

*-D* [_ADDRESS_:]_PORT_
	Be a SOCKS 4, 4a and 5 proxy. The server looks up names.

*-W* _HOST_:_PORT_
	Join standard input and output to one stream, as for a ProxyCommand.

*-g*
	Have *-L* and *-D* listen on all addresses by default.

*-f*
	Go into the background once every rule is up, and say the process id. A
	failure before then is the exit status. Messages go on to the same places.

*-N*
	Accepted, as in *ssh*(1). No command is ever run.

*--hold* _SECONDS_
	How long a new flow may wait to be connected. The default is 30.

*--no-redial*
	End when the connection is lost.

*--status* _SECONDS_
	List the rules this often on standard output, with their flows and bytes.

*--control*
	Take orders on standard input, one a line: *-L*, *-R* or *-D* with a _SPEC_,
	*remove* _ID_, or *status*.

# EXIT STATUS

0 if it was interrupted after it had come up, 1 if it failed, and 2 on a usage
error.

# EXAMPLES

```
hawser tunnel -L 5432:localhost:5432 db1
hawser tunnel -D 1080 -R 8080:localhost:3000 gate
ssh -o ProxyCommand='hawser tunnel -W %h:%p gate' web1
```

# SEE ALSO

*hawser*(1), *ssh*(1), *ssh_config*(5)
