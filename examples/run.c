/* Runs one command and prints its output:  run web1 'uname -a'
 * Build: cc run.c $(pkg-config --cflags --libs hawser) */
#include <hawser/hawser.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    hawser_error error = {.message = "usage: run DEST COMMAND"};
    hawser_client *client = NULL;
    hawser_route *route = NULL;
    hawser_result *result = NULL;
    if (argc != 3 || hawser_client_new(NULL, &client, &error) ||
        hawser_route_resolve(argv[1], &route, &error) ||
        hawser_run(client, hawser_target_route(route), argv[2], NULL, 60, &result, &error))
        fprintf(stderr, "%s\n", error.message);
    int status = result ? hawser_result_exit_code(result) : 255;
    if (result) {
        fwrite(result->out.bytes, 1, result->out.size, stdout);
        fwrite(result->err.bytes, 1, result->err.size, stderr);
    }
    hawser_result_free(result);
    hawser_route_release(route);
    hawser_client_free(client);
    return status;
}
