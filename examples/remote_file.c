/* Lists a remote folder, and prints the first line of each file in it.
 *   remote_file web1 /etc/profile.d
 * Build: cc remote_file.c $(pkg-config --cflags --libs hawser) */
#include <hawser/hawser.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TYPE_BITS = 0170000, REGULAR_FILE = 0100000 };

/* Names and contents come from the server, so they are made safe for a terminal. */
static void show(const char *bytes, size_t size, const char *after)
{
    char text[1024];
    hawser_printable(text, sizeof text, bytes, size);
    printf("%s%s", text, after);
}

static hawser_code show_first_line(hawser_sftp *sftp, const char *folder, const char *name,
                                   hawser_error *error)
{
    char path[8192], start[80];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    hawser_file *file;
    size_t size = 0;
    hawser_code code = hawser_file_open(sftp, path, HAWSER_OPEN_READ, NULL, &file, error);
    if (!code)
        code = hawser_file_read(file, 0, start, sizeof start, &size, error);
    hawser_file_close(file, NULL);
    if (code)
        return code;
    const char *end = memchr(start, '\n', size);
    show(name, strlen(name), ": ");
    show(start, end ? (size_t)(end - start) : size, "\n");
    return HAWSER_OK;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s HOST FOLDER\n", argv[0]);
        return 2;
    }
    hawser_client *client = NULL;
    hawser_route *route = NULL;
    hawser_sftp *sftp = NULL;
    hawser_entry *entries = NULL;
    size_t count = 0;
    hawser_error error;
    bool failed = hawser_client_new(NULL, &client, &error) ||
                  hawser_route_resolve(argv[1], &route, &error) ||
                  hawser_sftp_connect(client, hawser_target_route(route), &sftp, &error) ||
                  hawser_sftp_list(sftp, argv[2], &entries, &count, &error);
    for (size_t i = 0; !failed && i < count; i++)
        if ((entries[i].attrs.mode & TYPE_BITS) == REGULAR_FILE)
            failed = show_first_line(sftp, argv[2], entries[i].name, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);

    free(entries);
    hawser_sftp_release(sftp);
    hawser_route_release(route);
    hawser_client_free(client);
    return failed;
}
