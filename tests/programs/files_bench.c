/* Times a copy through the API: files_bench HOST up|down SOURCE TARGET */
#include <hawser/hawser.h>

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    hawser_transfer_options options;
    hawser_transfer_options_init(&options, sizeof options);
    options.sources = (const char *[]){argv[3], NULL};
    options.target = argv[4];
    options.recursive = true;
    hawser_route **route = strcmp(argv[2], "up") == 0 ? &options.to.route : &options.from.route;

    hawser_client *client = NULL;
    hawser_error error;
    bool failed = hawser_route_resolve(argv[1], route, &error) ||
                  hawser_client_new(NULL, &client, &error) ||
                  hawser_transfer_run(client, &options, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    hawser_client_free(client);
    hawser_route_release(*route);
    return failed;
}
