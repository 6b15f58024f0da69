#ifndef HAWSER_TUNNEL_H
#define HAWSER_TUNNEL_H

#include <hawser/client.h>

#endif
