/* What ssh would do for a route, and Hawser cannot. Going on without it would connect some other
 * way, or trust some other key, than the user asked for. */
#include "base/error.h"
#include "route/config.h"

static hawser_code refuse(const struct lookup *lookup, enum setting setting, const char *reason)
{
    error_set(lookup->error, HAWSER_E_UNSUPPORTED, "cannot honour %s %s: %s",
              keywords[setting].name, settings_get(lookup->settings, setting), reason);
    return directive_blame(lookup->origins[setting], HAWSER_E_UNSUPPORTED, lookup->error);
}

static hawser_code check_trust(const struct lookup *lookup)
{
    const struct settings *settings = lookup->settings;
    if (settings->values[SET_REVOKED_HOST_KEYS].count > 1)
        return refuse(lookup, SET_REVOKED_HOST_KEYS, "Hawser reads one such file; join them");
    if (lookup->config->pins.count)
        return HAWSER_OK;
    if (settings_unless_none(settings, SET_KNOWN_HOSTS_COMMAND))
        return refuse(lookup, SET_KNOWN_HOSTS_COMMAND,
                      "put its output in a UserKnownHostsFile and pass -o KnownHostsCommand=none");
    if (settings_flag(settings, SET_VERIFY_HOST_KEY_DNS))
        return refuse(lookup, SET_VERIFY_HOST_KEY_DNS,
                      "Hawser reads no SSHFP records; pass -o VerifyHostKeyDNS=no to rely on "
                      "known_hosts");
    if (settings_flag(settings, SET_GSSAPI_KEY_EXCHANGE))
        return refuse(
            lookup, SET_GSSAPI_KEY_EXCHANGE,
            "Hawser has no Kerberos; pass -o GSSAPIKeyExchange=no to rely on known_hosts");
    return HAWSER_OK;
}

hawser_code lookup_check_support(const struct lookup *lookup, const hawser_route *route)
{
    const struct settings *settings = lookup->settings;
    if (route->proxy_command && settings_flag(settings, SET_PROXY_USE_FDPASS))
        return refuse(lookup, SET_PROXY_USE_FDPASS,
                      "use a ProxyCommand that relays its input and output");
    if (settings_is(settings, SET_PROXY_COMMAND, "-"))
        return refuse(lookup, SET_PROXY_COMMAND, "name a command that reaches the host");
    if (!lookup->depth && !settings_is(settings, SET_TUNNEL, "no"))
        return refuse(lookup, SET_TUNNEL, "Hawser forwards no devices; pass -o Tunnel=no");
    if (settings_unless_none(settings, SET_PKCS11_PROVIDER))
        return refuse(
            lookup, SET_PKCS11_PROVIDER,
            "add the token to the agent with ssh-add -s, and pass -o PKCS11Provider=none");
    if (settings_is(settings, SET_PUBKEY_AUTHENTICATION, "host-bound"))
        return refuse(lookup, SET_PUBKEY_AUTHENTICATION,
                      "libssh binds no signature to a host; pass -o PubkeyAuthentication=yes");
    const char *preferred = settings_get(settings, SET_PREFERRED_AUTHENTICATIONS);
    if (!route->auth_methods.count && preferred &&
        (strstr(preferred, "gssapi") || strstr(preferred, "hostbased")))
        return refuse(lookup, SET_PREFERRED_AUTHENTICATIONS,
                      "Hawser has publickey, keyboard-interactive and password");
    return check_trust(lookup);
}
