hawser-stop(1)

# NAME

hawser-stop - close a host's pooled connections, or the whole pool

# SYNOPSIS

*hawser stop* [_options_] [*--force*] [_DEST_...]

# DESCRIPTION

The background pool's connections to each _DEST_, as any user, take no new work,
and close once the work on them has ended. Without _DEST_ all do, and the pool then
exits. This command does not wait for that work. The next command logs in anew.

# OPTIONS

See *hawser*(1) for the common options.

*--force*
	Close at once. Commands that are running end with the outcome *unknown*.
	Without _DEST_, a pool that does not answer is killed.

*--wait* _SECONDS_
	How long the pool may take to answer. The default is 5.

# EXIT STATUS

0, also if there was nothing to stop; 1 if the pool does not answer, and 2 on a
usage error.

# EXAMPLES

```
hawser stop web1
hawser stop --force
```

# SEE ALSO

*hawser*(1), *hawser-status*(1)
