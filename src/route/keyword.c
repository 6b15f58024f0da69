#include "route/keyword.h"

#include "base/util.h"
#include "route/pattern.h"

#include <stdlib.h>

const struct keyword keywords[SETTING_COUNT] = {
    [SET_ADD_KEYS_TO_AGENT] = {"AddKeysToAgent", FORM_WORDS, .fallback = "no",
                               .shown_as_boolean = true},
    [SET_ADDRESS_FAMILY] = {"AddressFamily", FORM_CHOICE, "any", .choices = "any|inet|inet6"},
    [SET_BATCH_MODE] = {"BatchMode", FORM_FLAG, .fallback = "no"},
    [SET_BIND_ADDRESS] = {"BindAddress", .form = FORM_WORD},
    [SET_BIND_INTERFACE] = {"BindInterface", .form = FORM_WORD},
    [SET_CANONICAL_DOMAINS] = {"CanonicalDomains", FORM_WORDS, .fallback = "none"},
    [SET_CANONICALIZE_FALLBACK_LOCAL] = {"CanonicalizeFallbackLocal", FORM_FLAG, .fallback = "yes"},
    [SET_CANONICALIZE_HOSTNAME] = {"CanonicalizeHostname", FORM_CHOICE, "no", "yes|no|always",
                                   .shown_as_boolean = true},
    [SET_CANONICALIZE_MAX_DOTS] = {"CanonicalizeMaxDots", FORM_NUMBER, .fallback = "1"},
    [SET_CANONICALIZE_PERMITTED_CNAMES] = {"CanonicalizePermittedCNAMEs", FORM_WORDS,
                                           .fallback = "none"},
    [SET_CA_SIGNATURE_ALGORITHMS] = {"CASignatureAlgorithms", .form = FORM_WORD},
    [SET_CERTIFICATE_FILE] = {"CertificateFile", .form = FORM_FILES},
    [SET_CHANNEL_TIMEOUT] = {"ChannelTimeout", .form = FORM_WORDS},
    [SET_CHECK_HOST_IP] = {"CheckHostIP", FORM_FLAG, .fallback = "no"},
    [SET_CIPHERS] = {"Ciphers", .form = FORM_WORD},
    [SET_CLEAR_ALL_FORWARDINGS] = {"ClearAllForwardings", FORM_FLAG, .fallback = "no"},
    [SET_COMPRESSION] = {"Compression", FORM_FLAG, .fallback = "no"},
    [SET_CONNECTION_ATTEMPTS] = {"ConnectionAttempts", FORM_NUMBER, .fallback = "1"},
    [SET_CONNECT_TIMEOUT] = {"ConnectTimeout", FORM_TIME, .fallback = "none"},
    [SET_CONTROL_MASTER] = {"ControlMaster", FORM_CHOICE, "no", "yes|no|auto|ask|autoask",
                            .shown_as_boolean = true},
    [SET_CONTROL_PATH] = {"ControlPath", .form = FORM_WORD},
    [SET_CONTROL_PERSIST] = {"ControlPersist", FORM_WORD, .fallback = "no"},
    [SET_DYNAMIC_FORWARD] = {"DynamicForward", .form = FORM_FORWARD},
    [SET_ENABLE_ESCAPE_COMMANDLINE] = {"EnableEscapeCommandline", FORM_FLAG, .fallback = "no"},
    [SET_ENABLE_SSH_KEYSIGN] = {"EnableSSHKeysign", FORM_FLAG, .fallback = "no"},
    [SET_ESCAPE_CHAR] = {"EscapeChar", FORM_ESCAPE, .fallback = "~"},
    [SET_EXIT_ON_FORWARD_FAILURE] = {"ExitOnForwardFailure", FORM_FLAG, .fallback = "no"},
    [SET_FINGERPRINT_HASH] = {"FingerprintHash", FORM_CHOICE, "SHA256",
                              .choices = "MD5|SHA1|SHA256|SHA384|SHA512"},
    [SET_FORK_AFTER_AUTHENTICATION] = {"ForkAfterAuthentication", FORM_FLAG, .fallback = "no"},
    [SET_FORWARD_AGENT] = {"ForwardAgent", FORM_WORD, .fallback = "no"},
    [SET_FORWARD_X11] = {"ForwardX11", FORM_FLAG, .fallback = "no"},
    [SET_FORWARD_X11_TIMEOUT] = {"ForwardX11Timeout", FORM_TIME, .fallback = "1200"},
    [SET_FORWARD_X11_TRUSTED] = {"ForwardX11Trusted", FORM_FLAG, .fallback = "no"},
    [SET_GATEWAY_PORTS] = {"GatewayPorts", FORM_FLAG, .fallback = "no"},
    [SET_GLOBAL_KNOWN_HOSTS_FILE] = {"GlobalKnownHostsFile", .form = FORM_WORDS},
    [SET_GSSAPI_AUTHENTICATION] = {"GSSAPIAuthentication", FORM_FLAG, .fallback = "no"},
    [SET_GSSAPI_DELEGATE_CREDENTIALS] = {"GSSAPIDelegateCredentials", FORM_FLAG, .fallback = "no"},
    [SET_GSSAPI_KEY_EXCHANGE] = {"GSSAPIKeyExchange", FORM_FLAG, .fallback = "no"},
    [SET_HASH_KNOWN_HOSTS] = {"HashKnownHosts", FORM_FLAG, .fallback = "no"},
    [SET_HOST] = {"Host", .form = FORM_HOST},
    [SET_HOSTBASED_ACCEPTED_ALGORITHMS] = {"HostbasedAcceptedAlgorithms", .form = FORM_WORD},
    [SET_HOSTBASED_AUTHENTICATION] = {"HostbasedAuthentication", FORM_FLAG, .fallback = "no"},
    [SET_HOST_KEY_ALGORITHMS] = {"HostKeyAlgorithms", .form = FORM_WORD},
    [SET_HOST_KEY_ALIAS] = {"HostKeyAlias", .form = FORM_WORD},
    [SET_HOSTNAME] = {"HostName", .form = FORM_WORD},
    [SET_IDENTITIES_ONLY] = {"IdentitiesOnly", FORM_FLAG, .fallback = "no"},
    [SET_IDENTITY_AGENT] = {"IdentityAgent", .form = FORM_WORD},
    [SET_IDENTITY_FILE] = {"IdentityFile", .form = FORM_FILES},
    [SET_IGNORE_UNKNOWN] = {"IgnoreUnknown", .form = FORM_WORD},
    [SET_INCLUDE] = {"Include", .form = FORM_INCLUDE},
    [SET_IP_QOS] = {"IPQoS", .form = FORM_WORDS},
    [SET_KBD_INTERACTIVE_AUTHENTICATION] = {"KbdInteractiveAuthentication", FORM_FLAG,
                                            .fallback = "yes"},
    [SET_KBD_INTERACTIVE_DEVICES] = {"KbdInteractiveDevices", .form = FORM_WORD},
    [SET_KEX_ALGORITHMS] = {"KexAlgorithms", .form = FORM_WORD},
    [SET_KNOWN_HOSTS_COMMAND] = {"KnownHostsCommand", .form = FORM_COMMAND},
    [SET_LOCAL_COMMAND] = {"LocalCommand", .form = FORM_COMMAND},
    [SET_LOCAL_FORWARD] = {"LocalForward", .form = FORM_FORWARD},
    [SET_LOG_LEVEL] = {"LogLevel", FORM_CHOICE, "INFO",
                       .choices =
                           "QUIET|SILENT|FATAL|ERROR|INFO|VERBOSE|DEBUG|DEBUG1|DEBUG2|DEBUG3"},
    [SET_MACS] = {"MACs", .form = FORM_WORD},
    [SET_MATCH] = {"Match", .form = FORM_MATCH},
    [SET_NO_HOST_AUTHENTICATION_FOR_LOCALHOST] = {"NoHostAuthenticationForLocalhost", FORM_FLAG,
                                                  .fallback = "no"},
    [SET_NUMBER_OF_PASSWORD_PROMPTS] = {"NumberOfPasswordPrompts", FORM_NUMBER, .fallback = "3"},
    [SET_PASSWORD_AUTHENTICATION] = {"PasswordAuthentication", FORM_FLAG, .fallback = "yes"},
    [SET_PERMIT_LOCAL_COMMAND] = {"PermitLocalCommand", FORM_FLAG, .fallback = "no"},
    [SET_PERMIT_REMOTE_OPEN] = {"PermitRemoteOpen", FORM_WORDS, .fallback = "any"},
    [SET_PKCS11_PROVIDER] = {"PKCS11Provider", .form = FORM_WORD},
    [SET_PORT] = {"Port", FORM_PORT, .fallback = "22"},
    [SET_PREFERRED_AUTHENTICATIONS] = {"PreferredAuthentications", .form = FORM_WORD},
    [SET_PROXY_COMMAND] = {"ProxyCommand", .form = FORM_COMMAND},
    [SET_PROXY_JUMP] = {"ProxyJump", .form = FORM_JUMP},
    [SET_PROXY_USE_FDPASS] = {"ProxyUseFdpass", FORM_FLAG, .fallback = "no"},
    [SET_PUBKEY_ACCEPTED_ALGORITHMS] = {"PubkeyAcceptedAlgorithms", .form = FORM_WORD},
    [SET_PUBKEY_AUTHENTICATION] = {"PubkeyAuthentication", FORM_CHOICE, "yes",
                                   "yes|no|unbound|host-bound", .shown_as_boolean = true},
    [SET_REFUSE_CONNECTION] = {"RefuseConnection", .form = FORM_WORD},
    [SET_REKEY_LIMIT] = {"RekeyLimit", .form = FORM_REKEY},
    [SET_REMOTE_COMMAND] = {"RemoteCommand", .form = FORM_COMMAND},
    [SET_REMOTE_FORWARD] = {"RemoteForward", .form = FORM_FORWARD},
    [SET_REQUEST_TTY] = {"RequestTTY", FORM_CHOICE, "auto", "yes|no|force|auto",
                         .shown_as_boolean = true},
    [SET_REQUIRED_RSA_SIZE] = {"RequiredRSASize", FORM_NUMBER, .fallback = "1024"},
    [SET_REVOKED_HOST_KEYS] = {"RevokedHostKeys", .form = FORM_WORDS},
    [SET_SECURITY_KEY_PROVIDER] = {"SecurityKeyProvider", .form = FORM_WORD},
    [SET_SEND_ENV] = {"SendEnv", .form = FORM_SEND_ENV},
    [SET_SERVER_ALIVE_COUNT_MAX] = {"ServerAliveCountMax", FORM_NUMBER, .fallback = "3"},
    [SET_SERVER_ALIVE_INTERVAL] = {"ServerAliveInterval", FORM_TIME, .fallback = "0"},
    [SET_SESSION_TYPE] = {"SessionType", FORM_CHOICE, "default",
                          .choices = "none|subsystem|default"},
    [SET_SET_ENV] = {"SetEnv", .form = FORM_SET_ENV},
    [SET_STDIN_NULL] = {"StdinNull", FORM_FLAG, .fallback = "no"},
    [SET_STREAM_LOCAL_BIND_MASK] = {"StreamLocalBindMask", FORM_WORD, .fallback = "0177"},
    [SET_STREAM_LOCAL_BIND_UNLINK] = {"StreamLocalBindUnlink", FORM_FLAG, .fallback = "no"},
    [SET_STRICT_HOST_KEY_CHECKING] = {"StrictHostKeyChecking", FORM_CHOICE, "ask",
                                      "yes|no|off|ask|accept-new", .shown_as_boolean = true},
    [SET_TAG] = {"Tag", .form = FORM_WORD},
    [SET_TCP_KEEP_ALIVE] = {"TCPKeepAlive", FORM_FLAG, .fallback = "yes"},
    [SET_TUNNEL] = {"Tunnel", FORM_CHOICE, "no", "yes|no|point-to-point|ethernet",
                    .shown_as_boolean = true},
    [SET_TUNNEL_DEVICE] = {"TunnelDevice", FORM_WORD, .fallback = "any:any"},
    [SET_UPDATE_HOST_KEYS] = {"UpdateHostKeys", FORM_CHOICE, "no", "yes|no|ask",
                              .shown_as_boolean = true},
    [SET_USER] = {"User", .form = FORM_WORD},
    [SET_USER_KNOWN_HOSTS_FILE] = {"UserKnownHostsFile", .form = FORM_WORDS},
    [SET_VERIFY_HOST_KEY_DNS] = {"VerifyHostKeyDNS", FORM_CHOICE, "no", "yes|no|ask",
                                 .shown_as_boolean = true},
    [SET_VISUAL_HOST_KEY] = {"VisualHostKey", FORM_FLAG, .fallback = "no"},
    [SET_XAUTH_LOCATION] = {"XAuthLocation", .form = FORM_WORD},
};

static const struct {
    const char *names;
    enum setting setting;
} other_names[] = {
    {"ChallengeResponseAuthentication,SkeyAuthentication,TISAuthentication",
     SET_KBD_INTERACTIVE_AUTHENTICATION},
    {"DSAAuthentication", SET_PUBKEY_AUTHENTICATION},
    {"HostbasedKeyTypes", SET_HOSTBASED_ACCEPTED_ALGORITHMS},
    {"IdentityFile2", SET_IDENTITY_FILE},
    {"KeepAlive", SET_TCP_KEEP_ALIVE},
    {"ProtocolKeepAlives,SetupTimeOut", SET_SERVER_ALIVE_INTERVAL}, /* Debian's */
    {"PubkeyAcceptedKeyTypes", SET_PUBKEY_ACCEPTED_ALGORITHMS},
    {"RSAMinSize", SET_REQUIRED_RSA_SIZE}, /* Fedora's */
    {"SmartcardDevice", SET_PKCS11_PROVIDER},
    {"LogVerbose,ObscureKeystrokeTiming,SyslogFacility,VersionAddendum,WarnWeakCrypto",
     SET_IGNORED},
    /* Added by Debian, Fedora or macOS. */
    {"AppleMultipath,GSSAPIClientIdentity,GSSAPIKexAlgorithms,GSSAPIRenewalForcesRekey,"
     "GSSAPIServerIdentity,GSSAPITrustDNS,UseBlacklistedKeys,UseKeychain",
     SET_IGNORED},
    /* OpenSSH itself accepts and ignores these. */
    {"AFSTokenPassing,Cipher,CompressionLevel,FallBackToRsh,GlobalKnownHostsFile2,"
     "KerberosAuthentication,KerberosTgtPassing,Protocol,RhostsAuthentication,"
     "RhostsRSAAuthentication,RSAAuthentication,UsePrivilegedPort,UserKnownHostsFile2,"
     "UseRoaming,UseRsh",
     SET_IGNORED},
};

static int compare(const void *name, const void *keyword)
{
    return strcasecmp(name, ((const struct keyword *)keyword)->name);
}

enum setting keyword_find(const char *name)
{
    const struct keyword *found = bsearch(name, keywords, SETTING_COUNT, sizeof *found, compare);
    if (found)
        return (enum setting)(found - keywords);
    for (size_t i = 0; i < COUNT_OF(other_names); i++)
        if (pattern_list_matches(other_names[i].names, name, true))
            return other_names[i].setting;
    return SET_UNKNOWN;
}
