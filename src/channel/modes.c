#include "channel/modes.h"

#include "base/util.h"

#include <assert.h>
#include <stdint.h>
#include <termios.h>
#include <unistd.h>

enum { TTY_OP_END = 0, TTY_OP_ISPEED = 128, TTY_OP_OSPEED = 129, NO_CHARACTER = 255 };

enum group { KEYS, INPUT, LOCAL, OUTPUT, CONTROL };

static const struct mode {
    unsigned char opcode;
    enum group group;
    tcflag_t value; /* for a key, its index */
} all_modes[] = {
    {1, KEYS, VINTR},     {2, KEYS, VQUIT},      {3, KEYS, VERASE},     {4, KEYS, VKILL},
    {5, KEYS, VEOF},      {6, KEYS, VEOL},       {7, KEYS, VEOL2},      {8, KEYS, VSTART},
    {9, KEYS, VSTOP},     {10, KEYS, VSUSP},     {12, KEYS, VREPRINT},  {13, KEYS, VWERASE},
    {14, KEYS, VLNEXT},   {18, KEYS, VDISCARD},  {30, INPUT, IGNPAR},   {31, INPUT, PARMRK},
    {32, INPUT, INPCK},   {33, INPUT, ISTRIP},   {34, INPUT, INLCR},    {35, INPUT, IGNCR},
    {36, INPUT, ICRNL},   {38, INPUT, IXON},     {39, INPUT, IXANY},    {40, INPUT, IXOFF},
    {41, INPUT, IMAXBEL}, {42, INPUT, IUTF8},    {50, LOCAL, ISIG},     {51, LOCAL, ICANON},
    {53, LOCAL, ECHO},    {54, LOCAL, ECHOE},    {55, LOCAL, ECHOK},    {56, LOCAL, ECHONL},
    {57, LOCAL, NOFLSH},  {58, LOCAL, TOSTOP},   {59, LOCAL, IEXTEN},   {60, LOCAL, ECHOCTL},
    {61, LOCAL, ECHOKE},  {62, LOCAL, PENDIN},   {70, OUTPUT, OPOST},   {72, OUTPUT, ONLCR},
    {73, OUTPUT, OCRNL},  {74, OUTPUT, ONOCR},   {75, OUTPUT, ONLRET},  {90, CONTROL, CS7},
    {91, CONTROL, CS8},   {92, CONTROL, PARENB}, {93, CONTROL, PARODD},
};

static_assert((COUNT_OF(all_modes) + 2) * 5 + 1 <= MODES_MAX_BYTES, "room for every mode");

static uint32_t value_of(const struct termios *modes, const struct mode *mode)
{
    if (mode->group == KEYS)
        return modes->c_cc[mode->value] == _POSIX_VDISABLE ? NO_CHARACTER
                                                           : modes->c_cc[mode->value];
    const tcflag_t flags[] = {[INPUT] = modes->c_iflag,
                              [LOCAL] = modes->c_lflag,
                              [OUTPUT] = modes->c_oflag,
                              [CONTROL] = modes->c_cflag};
    /* Not just any bit: the character sizes overlap, and servers set or clear each one's bits. */
    return (flags[mode->group] & mode->value) == mode->value;
}

static uint32_t bits_per_s(speed_t speed)
{
    static const struct {
        speed_t speed;
        uint32_t bits_per_s;
    } speeds[] = {{B300, 300},     {B1200, 1200},     {B2400, 2400},
                  {B4800, 4800},   {B9600, 9600},     {B19200, 19200},
                  {B57600, 57600}, {B115200, 115200}, {B230400, 230400}};
    for (size_t i = 0; i < COUNT_OF(speeds); i++)
        if (speeds[i].speed == speed)
            return speeds[i].bits_per_s;
    return 38400; /* what a pty has */
}

static unsigned char *put(unsigned char *out, unsigned char opcode, uint32_t value)
{
    *out++ = opcode;
    for (int shift = 24; shift >= 0; shift -= 8)
        *out++ = (unsigned char)(value >> shift);
    return out;
}

size_t modes_encode(const struct termios *modes, unsigned char out[MODES_MAX_BYTES])
{
    unsigned char *end = out;
    if (modes) {
        end = put(end, TTY_OP_OSPEED, bits_per_s(cfgetospeed(modes)));
        end = put(end, TTY_OP_ISPEED, bits_per_s(cfgetispeed(modes)));
        for (size_t i = 0; i < COUNT_OF(all_modes); i++)
            end = put(end, all_modes[i].opcode, value_of(modes, &all_modes[i]));
    }
    *end++ = TTY_OP_END;
    return (size_t)(end - out);
}
