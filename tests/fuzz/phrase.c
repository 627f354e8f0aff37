#include "tests/fuzz/phrase.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/fuzz/fuzz.h"

enum { VARINT = 0, EIGHT_BYTES = 1, COUNTED = 2, DEEPEST = 8 };

/* A message whose closing brace is yet to come. */
typedef struct {
    const ProtobufCMessageDescriptor *type;
    uint32_t field;
    FILE *out;
    char *bytes;
    size_t size;
} level;

static void put_varint(FILE *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        fputc((int)(value & 0x7f) | 0x80, out);
    fputc((int)value, out);
}

static void put_counted(FILE *out, uint32_t field, const char *bytes, size_t size) {
    put_varint(out, field << 3 | COUNTED);
    put_varint(out, size);
    fwrite(bytes, 1, size, out);
}

/* In place. Returns the size. */
static size_t unescape(char *text) {
    size_t size = 0;
    for (const char *at = text; *at; size++) {
        bool escaped = *at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);
        text[size] = (char)(escaped ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
        at += escaped ? 3 : 1;
    }
    return size;
}

static void put_value(FILE *out, const ProtobufCFieldDescriptor *field, char *value) {
    uint64_t number = strtoull(value, NULL, 10);
    if (field->type == PROTOBUF_C_TYPE_DOUBLE)
        memcpy(&number, &(double){strtod(value, NULL)}, sizeof number);
    if (field->type == PROTOBUF_C_TYPE_DOUBLE || field->type == PROTOBUF_C_TYPE_FIXED64) {
        put_varint(out, field->id << 3 | EIGHT_BYTES);
        for (int shift = 0; shift < 64; shift += 8)
            fputc((uint8_t)(number >> shift), out);
    } else if (field->type >= PROTOBUF_C_TYPE_STRING) {
        put_counted(out, field->id, value, unescape(value));
    } else {
        put_varint(out, field->id << 3 | VARINT);
        put_varint(out, number);
    }
}

static void open_level(level *l, const ProtobufCMessageDescriptor *type, uint32_t field) {
    *l = (level){.type = type, .field = field};
    l->out = open_memstream(&l->bytes, &l->size);
    REQUIRE(l->out);
}

/* Returns the level around it. */
static level *close_level(level *l) {
    REQUIRE(fclose(l->out) == 0);
    put_counted(l[-1].out, l->field, l->bytes, l->size);
    free(l->bytes);
    return l - 1;
}

uint8_t *phrase_encode(const ProtobufCMessageDescriptor *type, char *words, size_t *size) {
    level levels[DEEPEST], *top = levels;
    open_level(top, type, 0);
    char *rest = NULL;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        char *sign = word + strcspn(word, "={");
        char was = *sign;
        *sign = '\0';
        const ProtobufCFieldDescriptor *field =
            was ? protobuf_c_message_descriptor_get_field_by_name(top->type, word) : NULL;
        *sign = was;
        if (field && was == '=')
            put_value(top->out, field, sign + 1);
        else if (field && field->type == PROTOBUF_C_TYPE_MESSAGE && top < levels + DEEPEST - 1)
            open_level(++top, field->descriptor, field->id);
        else if (*word == '}' && top > levels)
            top = close_level(top);
        else
            fwrite(word, 1, unescape(word), top->out);
    }
    while (top > levels)
        top = close_level(top);
    REQUIRE(fclose(top->out) == 0);
    *size = top->size;
    /* With no room after them, so that a read past their end is caught. */
    uint8_t *bytes = memcpy(must_alloc(MAX(*size, 1), 1), top->bytes, *size);
    free(top->bytes);
    return bytes;
}

char *phrase_fill_number(char *text, const char *name, uint64_t number) {
    char value[sizeof "18446744073709551615"];
    snprintf(value, sizeof value, "%" PRIu64, number);
    return script_fill(text, name, value);
}

char *phrase_fill_bytes(char *text, const char *name, const uint8_t *bytes, size_t size) {
    if (!strstr(text, name))
        return text;
    char *value = must_alloc(3 * size + 1, 1);
    for (size_t i = 0; i < size; i++)
        snprintf(value + 3 * i, sizeof "%ff", "%%%02x", bytes[i]);
    text = script_fill(text, name, value);
    free(value);
    return text;
}
