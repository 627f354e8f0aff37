#include "controller/config/jsonc.h"

#include <ctype.h>
#include <string.h>

#include "common/memory.h"

static int line_of(const char *text, const char *at) {
    int line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

size_t jsonc_space_size(const char *at) {
    static const char *const unseen[] = {"\xc2\xa0", "\xe2\x80\x8b", BYTE_ORDER_MARK};
    for (size_t i = 0; i < COUNT_OF(unseen); i++) {
        if (strncmp(at, unseen[i], strlen(unseen[i])) == 0)
            return strlen(unseen[i]);
    }
    return isspace((unsigned char)*at) ? 1 : 0;
}

/* Keeps the line breaks, so that the parser counts the lines of the file. */
static void blank(char *from, const char *to) {
    for (; from < to; from++)
        *from = *from == '\n' ? '\n' : ' ';
}

static char *skip_string(char *at) {
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at != '\0');
}

/* Turns comments, trailing commas and unseen characters into spaces. */
static bool make_strict(char *text, error *err) {
    char *comma = NULL; /* one that follows a value, with nothing after it so far */
    char previous = '[';
    for (char *at = text, *next = NULL; *at; at = next) {
        next = at + 1;
        if (*at == '#' || (at[0] == '/' && at[1] == '/')) {
            next = at + strcspn(at, "\r\n");
            blank(at, next);
        } else if (at[0] == '/' && at[1] == '*') {
            next = strstr(at + 2, "*/");
            if (!next)
                return FAIL(err, "line %d: this comment is never closed with */",
                            line_of(text, at));
            next += 2;
            blank(at, next);
        } else if (jsonc_space_size(at) > 0) {
            next = at + jsonc_space_size(at);
            blank(at, next);
        } else {
            if (comma && (*at == '}' || *at == ']'))
                *comma = ' ';
            comma = *at == ',' && !strchr("[{,:", previous) ? at : NULL;
            previous = *at;
            next = *at == '"' ? skip_string(at) : next;
        }
    }
    return true;
}

static void explain(const char *text, const json_error_t *cause, error *err) {
    static const struct {
        const char *theirs, *ours;
    } advice[] = {
        {"'}' expected", "a comma or } is missing, or a value lacks its double quotes"},
        {"']' expected", "a comma or ] is missing"},
        {"string or '}' expected", "a key in straight double quotes, or }, must come here"},
        {"invalid token", "this is not a JSON value; text needs straight double quotes"},
        {"'[' or '{' expected", "the file must be a JSON object, starting with {"},
        {"unexpected newline", "a closing double quote is missing"},
        {"invalid escape", "a backslash in text must be doubled"},
        {"\\u0000 is not allowed", "text may not hold the character \\u0000"},
        {"unable to decode byte", "this is not UTF-8; save the file as UTF-8"},
    };
    if (json_error_code(cause) == json_error_duplicate_key) {
        const char *end = text + cause->position - 1;
        const char *start = (const char *)memrchr(text, '"', end - text) + 1;
        error_set(err, "line %d: the key \"%.*s\" is repeated; keep one", cause->line,
                  (int)(end - start), start);
        return;
    }
    /* What follows "near" is the file's own text. */
    const char *near = strstr(cause->text, " near ");
    int size = near ? (int)(near - cause->text) : (int)strlen(cause->text);
    error_set(err, "line %d: %.*s", cause->line, size, cause->text);
    for (size_t i = 0; i < COUNT_OF(advice); i++) {
        if (strncmp(cause->text, advice[i].theirs, strlen(advice[i].theirs)) == 0)
            error_set(err, "line %d: %s", cause->line, advice[i].ours);
    }
}

json_t *jsonc_parse(char *text, size_t size, error *err) {
    if (strlen(text) != size) {
        error_set(err, "line %d: there is a zero byte, as in UTF-16; save the file as UTF-8",
                  line_of(text, text + strlen(text)));
        return NULL;
    }
    if (!make_strict(text, err))
        return NULL;
    json_error_t cause;
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &cause);
    if (!value)
        explain(text, &cause, err);
    return value;
}
