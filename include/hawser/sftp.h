#ifndef HAWSER_SFTP_H
#define HAWSER_SFTP_H

#include <hawser/client.h>

#endif
