#include "route/network.h"

#include "base/error.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>

struct network {
    int family;
    unsigned char address[16];
    unsigned long prefix_bits;
};

static bool bit_of(const unsigned char *address, unsigned long index)
{
    return address[index / 8] & (0x80 >> index % 8);
}

/* Reads the first network and steps past it, to NULL after the last. */
static bool next_network(const char **list, struct network *network)
{
    char text[INET6_ADDRSTRLEN + 8] = "";
    size_t size = strcspn(*list, ",");
    if (size >= sizeof text)
        return false;
    memcpy(text, *list, size);
    *list = (*list)[size] ? *list + size + 1 : NULL;

    *network = (struct network){.family = strchr(text, ':') ? AF_INET6 : AF_INET};
    unsigned long all_bits = network->family == AF_INET ? 32 : 128;
    char *rest = text;
    const char *address = strsep(&rest, "/");
    if (inet_pton(network->family, address, network->address) != 1 ||
        (rest && !isdigit((unsigned char)*rest)))
        return false;
    network->prefix_bits = rest ? strtoul(rest, &rest, 10) : all_bits;
    for (unsigned long i = network->prefix_bits; i < all_bits; i++)
        if (bit_of(network->address, i))
            return false;
    return (!rest || !*rest) && network->prefix_bits <= all_bits;
}

bool networks_valid(const char *list)
{
    struct network network;
    while (list)
        if (!next_network(&list, &network))
            return false;
    return true;
}

static bool holds(const struct network *network, const struct ifaddrs *interface)
{
    const void *address = interface->ifa_addr;
    if (!address || !(interface->ifa_flags & IFF_UP) ||
        interface->ifa_addr->sa_family != network->family)
        return false;
    if (network->family == AF_INET)
        address = &((const struct sockaddr_in *)address)->sin_addr;
    else
        address = &((const struct sockaddr_in6 *)address)->sin6_addr;
    for (unsigned long i = 0; i < network->prefix_bits; i++)
        if (bit_of(address, i) != bit_of(network->address, i))
            return false;
    return true;
}

hawser_code networks_are_local(const char *list, bool *local, hawser_error *error)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return error_system(error, errno, "cannot list the network interfaces");
    *local = false;
    for (struct network network; list && next_network(&list, &network);)
        for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
            *local |= holds(&network, each);
    freeifaddrs(interfaces);
    return HAWSER_OK;
}
