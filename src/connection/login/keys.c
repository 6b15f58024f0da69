#include "connection/login/keys.h"

void blob_from_key(ssh_key key, struct buffer *blob)
{
    char *text = NULL;
    if (ssh_pki_export_pubkey_base64(key, &text) != SSH_OK ||
        !base64_decode(text, strlen(text), blob))
        blob->failed = true;
    ssh_string_free_char(text);
}

ssh_key blob_to_key(struct reader blob)
{
    enum ssh_keytypes_e type = ssh_key_type_from_name(blob_type(blob).text);
    struct buffer text = {0};
    ssh_key key = NULL;
    base64_encode(blob.at, blob.left, &text);
    if (text.failed || type == SSH_KEYTYPE_UNKNOWN ||
        ssh_pki_import_pubkey_base64(text.data, type, &key) != SSH_OK)
        key = NULL;
    buffer_free(&text);
    return key;
}
