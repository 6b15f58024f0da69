hawser-ssh(1)

# NAME

hawser-ssh - stand in for ssh, over shared connections

# SYNOPSIS

*hawser-ssh* [_options of ssh_] _destination_ [_command_ [_argument_...]]

# DESCRIPTION

Takes the arguments of *ssh*(1), and runs the call on a connection of Hawser's
background pool. Calls beyond the server's session limit wait for a slot.

ControlMaster, ControlPath and ControlPersist are accepted and not needed.
*-S none* asks for a fresh login, and a call with *-L*, *-R* or *-D* has one
anyway. A changed host key is always refused. A signal that ends *hawser-ssh*
also stops the remote command.

A call that needs what Hawser lacks, such as X11, a host certificate or a
security key outside the agent, is given whole to the first other *ssh* on PATH
before anything starts. That is an error instead if HAWSER_HOST_KEY or
HAWSER_IDENTITY is set, since ssh would ignore them.

# CONTROL REQUESTS

*-O check*
	Succeed if the pool has a connection to the destination.

*-O stop*
	Close the pool's connections to it once their work has ended.

*-O exit*
	Close them now.

# EXAMPLES

```
GIT_SSH_COMMAND=hawser-ssh git fetch
rsync -e hawser-ssh -a site/ web1:site/
scp -S hawser-ssh notes web1:
ANSIBLE_SSH_EXECUTABLE=hawser-ssh ANSIBLE_SSH_TRANSFER_METHOD=piped \\
    ansible-playbook site.yml
```

# EXIT STATUS

That of the remote command, or 255 for any other end.

# SEE ALSO

*hawser*(1), *ssh*(1), *ssh_config*(5)
