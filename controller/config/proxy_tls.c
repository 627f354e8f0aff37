#include "controller/config/proxy_tls.h"

#include <ctype.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define PIN_PREFIX "sha256//"

/* Undoes a URL's %XX. Any other % stands for itself. */
static bool unescape(const char *from, const char *end, char to[SOCKS_TEXT_SIZE], error *err) {
    for (size_t size = 0; from < end; size++) {
        uint8_t byte = (uint8_t)*from++;
        if (byte == '%' && end - from >= 2 && isxdigit((uint8_t)from[0]) &&
            isxdigit((uint8_t)from[1]) && sodium_hex2bin(&byte, 1, from, 2, NULL, NULL, NULL) == 0)
            from += 2;
        if (byte == 0 || size == SOCKS_TEXT_SIZE - 1)
            return FAIL(err, "has a user or a password that SOCKS5 cannot carry: each may have 255 "
                             "bytes, and no %%00");
        to[size] = (char)byte;
    }
    return true;
}

bool proxy_tls_set_proxy(proxy_tls *settings, const char *text, error *err) {
    if (strncasecmp(text, "socks5://", strlen("socks5://")) != 0 &&
        strncasecmp(text, "socks5h://", strlen("socks5h://")) != 0)
        return FAIL(err, "must be socks5://HOST:PORT or socks5://USER:PASSWORD@HOST:PORT");
    text = strstr(text, "://") + strlen("://");

    const char *login_end = strrchr(text, '@');
    if (login_end) {
        const char *colon = memchr(text, ':', (size_t)(login_end - text));
        if (!unescape(text, colon ? colon : login_end, settings->proxy_user, err) ||
            (colon && !unescape(colon + 1, login_end, settings->proxy_password, err)))
            return false;
        text = login_end + 1;
    }
    pool_url url;
    if (strstr(text, "://"))
        return FAIL(err, "has a second scheme; it must end with HOST:PORT");
    if (!address_parse_pool(text, &url, err))
        return false;
    settings->proxy = url.server;
    return true;
}

bool proxy_tls_add_pin(proxy_tls *settings, const char *text, error *err) {
    uint8_t digest[crypto_hash_sha256_BYTES];
    size_t size = 0;
    if (sodium_hex2bin(digest, sizeof digest, text, strlen(text), ":", &size, NULL) == 0 &&
        size == sizeof digest)
        return FAIL(err, "looks like a certificate's fingerprint, and must be a public key's: "
                         "\"" PIN_PREFIX "BASE64\", made as docs/pools.md shows");
    if (strncasecmp(text, PIN_PREFIX, strlen(PIN_PREFIX)) == 0)
        text += strlen(PIN_PREFIX);
    if (sodium_base642bin(digest, sizeof digest, text, strlen(text), NULL, &size, NULL,
                          sodium_base64_VARIANT_ORIGINAL) != 0 ||
        size != sizeof digest)
        return FAIL(err, "must be \"" PIN_PREFIX "\" and the 44 characters of a SHA-256 in base64");
    const size_t used = strlen(settings->pins);
    if (used + PIN_SIZE >= sizeof settings->pins)
        return FAIL(err, "lists more than %d keys", MAX_PINS);
    snprintf(settings->pins + used, sizeof settings->pins - used, "%s" PIN_PREFIX "%s",
             used ? ";" : "", text);
    return true;
}

bool proxy_tls_equals(const proxy_tls *a, const proxy_tls *b) {
    return address_equals(&a->proxy, &b->proxy) && strcmp(a->proxy_user, b->proxy_user) == 0 &&
           strcmp(a->proxy_password, b->proxy_password) == 0 && strcmp(a->pins, b->pins) == 0;
}
