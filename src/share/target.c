#include "share/target.h"

#include "base/error.h"
#include "pool/pool.h"
#include "share/borrower.h"

hawser_code target_source(hawser_client *client, hawser_target target, struct source **source,
                          hawser_error *error)
{
    if (target.connection) {
        *source = pool_connection_source(target.connection);
        return HAWSER_OK;
    }
    if (!target.route)
        return error_set(error, HAWSER_E_INVALID, "the target has no route and no connection");
    if (client_options(client)->pool_program)
        return borrower_source(client, target.route, source, error);
    return pool_source(client, target.route, NULL, source, error);
}
