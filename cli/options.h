/* Options as tables, from which both the parser and the help are made. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Pointers into argv, in the order given. */
struct words {
    const char **items;
    size_t count;
};

/* Flags that mean what they do to ssh, in the order given, for hawser_config_flag. */
struct ssh_flags {
    struct ssh_flag {
        char letter;
        const char *value; /* or NULL */
    } * items;
    size_t count;
};

/* Set one target, whose type decides how the argument is read. A table ends with {0}. */
struct option_spec {
    char letter;          /* or 0 */
    const char *name;     /* without "--", or NULL */
    const char *argument; /* such as "FILE"; NULL if it takes none */
    const char *help;     /* at most 54 characters; NULL keeps a mere habit out of the help */

    bool as_in_ssh; /* it joins the ssh_flags */
    bool *flag;
    unsigned *count; /* how often it was given */
    const char **text;
    struct words *words;
    unsigned *number; /* from `least` to `most`; a `most` of 0 means any */
    unsigned least, most;
    uint32_t *duration_ms; /* seconds above 0, such as 1.5; may end in s, m or h */
    bool zero_allowed;     /* of that duration */
    uint64_t *bytes;       /* may end in K, M or G, which are powers of 1024 */
    /* Anything else. Returns false once it has called usage_error. */
    bool (*parse)(const char *argument);
    /* For a letter with two meanings. When it stands alone, this is offered the next word, and
     * returns true to use that up in place of applying the option. */
    bool (*next_word)(const char *word);
};

/* Reads options from argv[1] up to the first other word, or past "--". `tables` ends with NULL.
 * Returns the index of that word, or -1 after a usage error. */
int options_parse(const struct option_spec *const *tables, struct ssh_flags *ssh_flags, int argc,
                  char **argv);

/* Prints a line for each option. */
void options_print(const struct option_spec *table);
/* Prints only their names, run together. `tables` ends with NULL. */
void options_print_names(const struct option_spec *const *tables);

/* Reads a whole decimal number in that range. */
bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number);

/* Each ends the program if there is no memory. */
void words_add(struct words *words, const char *word);
void ssh_flags_add(struct ssh_flags *flags, char letter, const char *value);

/* Finds what a mistyped word was meant to be. Set `typed`, offer each name, then read `best`. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL if none is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

#endif
