/* Brings a folder on a host up to date with a local one, and says what it sent.
 *   deploy web1 site/ www
 * Build: cc deploy.c $(pkg-config --cflags --libs hawser) */
#include <hawser/hawser.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void on_item(void *user, const hawser_transfer_item *item)
{
    (void)user;
    char name[256];
    hawser_printable(name, sizeof name, item->target, strlen(item->target));
    if (item->error)
        fprintf(stderr, "%s\n", item->error->message);
    else if (item->outcome == HAWSER_ITEM_COPIED)
        printf("%s\n", name);
}

static void on_done(void *user, const hawser_transfer_progress *result, const hawser_error *error)
{
    (void)user, (void)error;
    printf("%" PRIu64 " copied, %" PRIu64 " unchanged, %" PRIu64 " failed\n", result->files_copied,
           result->files_skipped, result->files_failed);
}

static hawser_code deploy(hawser_client *client, hawser_route *route, const char *folder,
                          const char *target, hawser_error *error)
{
    hawser_transfer_options options;
    hawser_transfer_options_init(&options, sizeof options);
    options.sources = (const char *[]){folder, NULL};
    options.to = hawser_target_route(route);
    options.target = target;
    options.placement = HAWSER_PLACE_EXACT;
    options.excludes = (const char *[]){".git/", "*~", NULL};
    options.recursive = options.update = true;
    options.on_item = on_item;
    options.on_done = on_done;
    return hawser_transfer_run(client, &options, error);
}

int main(int argc, char **argv)
{
    hawser_error error = {.message = "usage: deploy DEST FOLDER TARGET"};
    hawser_route *route = NULL;
    hawser_client *client = NULL;
    bool failed = argc != 4 || hawser_route_resolve(argv[1], &route, &error) ||
                  hawser_client_new(NULL, &client, &error) ||
                  deploy(client, route, argv[2], argv[3], &error);
    if (failed)
        fprintf(stderr, "deploy failed: %s\n", error.message);
    hawser_route_release(route);
    hawser_client_free(client);
    return failed;
}
