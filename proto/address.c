#include "proto/address.h"

#include <ctype.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/number.h"
#include "common/text.h"

#define SCHEME "tcp://"
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { MAX_ADDRESS = 300, NUMERIC_HOST_SIZE = 64 };

static char *trim(char *text) {
    size_t length = strlen(text);
    while (length > 0 && (isspace((unsigned char)text[length - 1]) || text[length - 1] == '/'))
        text[--length] = '\0';
    return text + strspn(text, " \t\r\n");
}

static bool parse_port(const char *text, uint16_t *port, error *err) {
    uint64_t number = CONTROLLER_DEFAULT_PORT;
    if (*text && (*text != ':' || !number_parse_u64(text + 1, &number) || number > UINT16_MAX))
        return FAIL(
            err, "has \"%s\" after its host; write tcp://HOST:PORT, with a port up to 65535", text);
    *port = (uint16_t)number;
    return true;
}

bool controller_address_parse(const char *text, controller_address *out, error *err) {
    char copy[MAX_ADDRESS];
    if (!text_copy(copy, sizeof copy, text))
        return FAIL(err, "is too long for tcp://HOST:PORT");
    char *host = trim(copy);
    if (strncasecmp(host, SCHEME, strlen(SCHEME)) == 0)
        host += strlen(SCHEME);
    else if (strstr(text, "://"))
        return FAIL(err, "must have the form tcp://HOST:PORT");

    bool bracketed = *host == '[';
    host += bracketed;
    size_t length = strspn(host, bracketed ? LETTERS_AND_DIGITS ":.%" : LETTERS_AND_DIGITS ".-_*");
    if (length == 0 || length >= sizeof out->host || (bracketed && host[length] != ']'))
        return FAIL(err, "has no valid host; write tcp://HOST:PORT, an IPv6 address in brackets");
    snprintf(out->host, sizeof out->host, "%.*s", (int)length, host);
    if (!parse_port(host + length + bracketed, &out->port, err))
        return false;
    snprintf(out->url, sizeof out->url,
             strchr(out->host, ':') ? SCHEME "[%.*s]:%u" : SCHEME "%.*s:%u", (int)length, host,
             out->port);
    return true;
}

char *numeric_address_format(const struct sockaddr *address, uint16_t port,
                             char text[NUMERIC_ADDRESS_SIZE]) {
    bool six = address->sa_family == AF_INET6;
    char host[NUMERIC_HOST_SIZE] = "";
    getnameinfo(address, six ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in), host,
                sizeof host, NULL, 0, NI_NUMERICHOST);
    snprintf(text, NUMERIC_ADDRESS_SIZE, SCHEME "%s%s%s:%u", six ? "[" : "", host, six ? "]" : "",
             port);
    return text;
}
