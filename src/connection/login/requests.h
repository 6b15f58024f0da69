/* What the bytes of a call mean. A request begins with its kind, as one byte. A request that fails
 * with HAWSER_E_AUTH only rules out one way to log in; any other failure ends the login. */
#ifndef CONNECTION_LOGIN_REQUESTS_H
#define CONNECTION_LOGIN_REQUESTS_H

enum request_kind {
    /* u8 level, string line */
    REQUEST_LOG,
    /* -> u32 process id; descriptors: its socket, its standard error */
    REQUEST_START_PROXY,
    /* u32 process id */
    REQUEST_END_PROXY,
    /* -> the types of the host's known keys, each followed by a comma */
    REQUEST_KNOWN_TYPES,
    /* u8 silent, string "TYPE BASE64", string address or "" */
    REQUEST_TRUST,
    /* u32 ms for the agent -> u8 has a password, u8 has a person, string remarks, and then for
     * each identity: u8 source, u8 named, string label, string offered blob, string signing blob */
    REQUEST_CREDENTIALS,
    /* u8 silent, string label -> u8 a person was asked, string key, string its passphrase */
    REQUEST_PRIVATE_KEY,
    /* u32 ms for the agent, string a message for it -> its answer */
    REQUEST_AGENT,
    /* -> the password that was given ahead */
    REQUEST_PASSWORD,
    /* u8 hawser_prompt_kind, u8 echo, string text -> the answer */
    REQUEST_ASK,
    /* The login has succeeded. */
    REQUEST_COUNT_LOGIN,
};

enum identity_source {
    IDENTITY_AGENT,
    IDENTITY_READY,  /* a private key that is at hand */
    IDENTITY_LOCKED, /* one that needs its passphrase; its blobs are empty if they do too */
};

#endif
