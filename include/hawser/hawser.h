/* All of the public API. Start with client.h. */
#ifndef HAWSER_H
#define HAWSER_H

#include <hawser/client.h>
#include <hawser/connection.h>
#include <hawser/error.h>
#include <hawser/exclusive.h>
#include <hawser/exec.h>
#include <hawser/guard.h>
#include <hawser/meter.h>
#include <hawser/pool.h>
#include <hawser/prompt.h>
#include <hawser/route.h>
#include <hawser/sftp.h>
#include <hawser/terminal.h>
#include <hawser/transfer.h>
#include <hawser/tunnel.h>
#include <hawser/version.h>

#endif
