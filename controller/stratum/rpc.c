#include "controller/stratum/rpc.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "common/hex.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/text.h"

enum { LONG_INTEGER_DIGITS = 19 }; /* as many as 2^63 has */

#define NO_REASON "the pool gave no reason"

/* The size of the string, or of the run of a number's characters, that starts at `at`; else 1. */
static size_t token_size(const char *at) {
    if (*at != '"')
        return MAX(1, strspn(at, "0123456789+-.eE"));
    size_t size = 1;
    while (at[size] && at[size] != '"')
        size += at[size] == '\\' && at[size + 1] ? 2 : 1;
    return size + (at[size] == '"');
}

static char *quote_long_integers(const char *line, size_t size) {
    char *quoted = must_alloc(size + 2 * (size / LONG_INTEGER_DIGITS) + 1, 1);
    char *out = quoted;
    for (size_t length = 0; *line; line += length) {
        length = token_size(line);
        bool is_long = length >= LONG_INTEGER_DIGITS && strspn(line, "0123456789") == length;
        if (is_long)
            *out++ = '"';
        out = mempcpy(out, line, length);
        if (is_long)
            *out++ = '"';
    }
    return quoted;
}

json_t *rpc_parse(const char *line, size_t size, actions *out) {
    if (strlen(line) != size) {
        actions_add(out, ACTION_MALFORMED, "it is not JSON (it holds a NUL byte)");
        return NULL;
    }
    json_error_t why;
    char *quoted = quote_long_integers(line, size);
    json_t *message = json_loads(quoted, JSON_DECODE_ANY, &why);
    free(quoted);
    if (json_is_object(message))
        return message;
    /* What follows "near" is a scrap of the line, which may be too short to know for a secret. */
    char *near = strstr(why.text, " near ");
    if (near)
        *near = '\0';
    if (message)
        actions_add(out, ACTION_MALFORMED, "it is not a JSON object");
    else
        actions_add(out, ACTION_MALFORMED, "it is not JSON (%s)", why.text);
    json_decref(message);
    return NULL;
}

bool rpc_u64(const json_t *value, uint64_t *number) {
    if (json_is_string(value))
        return number_parse_u64(json_string_value(value), number);
    *number = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

bool rpc_member_u64(const json_t *object, const char *key, uint64_t *number, error *err) {
    return rpc_u64(json_object_get(object, key), number) ||
           FAIL(err, "\"%s\" is missing, or not a whole number from 0 to 2^64 - 1", key);
}

bool rpc_hex(const json_t *value, const char *name, uint8_t *bytes, size_t least, size_t most,
             size_t *size, error *err) {
    const char *text = json_string_value(value);
    if (!text)
        return FAIL(err, "\"%s\" is missing, or not a string", name);
    if (!hex_decode(text, bytes, most, size, err))
        return FAIL(err, "\"%s\" %s", name, err->text);
    return *size >= least || FAIL(err, "\"%s\" has %zu bytes, and needs %zu", name, *size, least);
}

bool rpc_member_hex(const json_t *object, const char *key, uint8_t *bytes, size_t least,
                    size_t most, size_t *size, error *err) {
    return rpc_hex(json_object_get(object, key), key, bytes, least, most, size, err);
}

bool rpc_has(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    return member && !json_is_null(member);
}

uint32_t rpc_request_of(const json_t *reply) {
    uint64_t id = 0;
    return rpc_u64(json_object_get(reply, "id"), &id) && id <= UINT32_MAX ? (uint32_t)id : 0;
}

/* Some pools write an empty one for none. */
static bool is_error(const json_t *member) {
    return json_is_true(member) || json_number_value(member) != 0 ||
           json_string_length(member) > 0 || json_array_size(member) > 0 ||
           json_object_size(member) > 0;
}

bool rpc_failed(const json_t *reply, rpc_error *failure) {
    const json_t *member = json_object_get(reply, "error");
    if (!is_error(member))
        return false;
    const json_t *code = json_object_get(member, "code");
    const json_t *message = json_object_get(member, "message");
    if (!message) /* Ergo's node */
        message = json_object_get(member, rpc_has(member, "detail") ? "detail" : "reason");
    if (json_is_array(member)) {
        code = json_array_get(member, 0);
        message = json_array_get(member, 1);
    }
    const char *text = json_string_value(json_is_string(member) ? member : message);
    *failure = (rpc_error){json_integer_value(code), text ? text : NO_REASON};
    return true;
}

/* ckpool has a member of its own for the reason. */
bool rpc_refused(const json_t *reply, rpc_error *failure) {
    const json_t *result = json_object_get(reply, "result");
    const char *status = json_string_value(json_object_get(result, "status"));
    const char *reason = json_string_value(json_object_get(reply, "reject-reason"));
    *failure = (rpc_error){.text = status ? status : NO_REASON};
    bool refused = rpc_failed(reply, failure) || json_is_false(result) ||
                   (status && strcasecmp(status, "OK") != 0);
    if (reason && *reason)
        failure->text = reason;
    return refused;
}

bool rpc_accepted(const json_t *reply, rpc_error *failure) {
    const json_t *result = json_object_get(reply, "result");
    const char *text = json_string_value(result);
    return !rpc_refused(reply, failure) &&
           (json_is_true(result) || json_is_string(json_object_get(result, "status")) ||
            (text && strcasecmp(text, "OK") == 0));
}

/* An unknown worker, or a wallet that is not found, is a wrong setting. */
outcome rpc_refusal(const char *text) {
    static const char stale[] =
        "stale|too (late|old)|expired|block (outdated|already solved)|no job found|"
        "(invalid|unknown).job|unknown.work([^a-z]|$)|job(.?id)?( [^ ]+)?( is| was)?.?not.found";
    char start[256];
    text_copy(start, sizeof start, text);
    regex_t pattern;
    if (regcomp(&pattern, stale, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        abort();
    bool is_stale = regexec(&pattern, start, 0, NULL, 0) == 0;
    regfree(&pattern);
    return is_stale ? OUTCOME_STALE : OUTCOME_REJECTED;
}

void rpc_refuse_login(actions *out, const char *words) {
    actions_add(out, ACTION_FAIL, "it refused the login (%s); check user and password", words);
}

void rpc_skip_job(actions *out, const error *cause) {
    actions_add(out, ACTION_MALFORMED, "its job's %s", cause->text);
    actions_add(out, ACTION_WAITING, "its job's %s", cause->text);
}

void rpc_refuse_job(actions *out, const error *cause) {
    actions_add(out, ACTION_MALFORMED, "its job cannot be mined: %s", cause->text);
    actions_add(out, ACTION_FAIL, "its job cannot be mined: %s", cause->text);
}

void rpc_send(actions *out, json_t *message) {
    char *text = json_dumps(message, JSON_COMPACT);
    if (text)
        actions_add(out, ACTION_SEND, "%s", text);
    else
        actions_add(out, ACTION_FAIL, "its user, password or user_agent is not UTF-8 text");
    free(text);
    json_decref(message);
}

void rpc_call(actions *out, uint32_t id, const char *method, json_t *params) {
    rpc_send(out, json_pack("{sI ss ss so}", "id", (json_int_t)id, "jsonrpc", "2.0", "method",
                            method, "params", params));
}

json_t *rpc_login_params(const pool_config *pool) {
    return json_pack("{ss ss ss}", "login", pool->user, "pass", pool->password, "agent",
                     pool->user_agent);
}

bool nonce_prefix_read(nonce_prefix *prefix, const json_t *object, error *err) {
    return !rpc_has(object, "xn") ||
           rpc_member_hex(object, "xn", prefix->bytes, 0, sizeof prefix->bytes, &prefix->size, err);
}

bool nonce_prefix_equal(const nonce_prefix *a, const nonce_prefix *b) {
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

void nonce_prefix_apply(const nonce_prefix *prefix, job_offer *offer) {
    field *nonce = &offer->header.nonce[0];
    memcpy(offer->header.bytes + nonce->offset, prefix->bytes, prefix->size);
    offer->nonce_base = header_get_nonce(&offer->header);
    memcpy(offer->prefix, prefix->bytes, prefix->size);
    offer->prefix_size = (uint8_t)prefix->size;
    nonce->offset += prefix->size;
    nonce->width -= prefix->size;
}
