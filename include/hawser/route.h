#ifndef HAWSER_ROUTE_H
#define HAWSER_ROUTE_H

#include <hawser/client.h>

#endif
