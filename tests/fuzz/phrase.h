/* Messages of the link as words, which a fuzzer can change without breaking a length:
 *
 *     want{ needs{ device=cpu0 newest_lease=7 } }
 *
 * A value is a number, or text in which %XX is any byte. A word that is no field goes out as those
 * bytes, so any string of bytes can be said. */
#pragma once

#include "proto/message.h"

/* The bytes of the message, for the caller to free. It changes `words`. */
uint8_t *phrase_encode(const ProtobufCMessageDescriptor *type, char *words, size_t *size);

/* As script_fill(), with a number or with bytes for the value. */
char *phrase_fill_number(char *text, const char *name, uint64_t number);
char *phrase_fill_bytes(char *text, const char *name, const uint8_t *bytes, size_t size);
