#include "proto/message.h"

#include <stdlib.h>

#include "common/memory.h"
#include "proto/check.h"

/* Two bytes on the wire can stand for a hundred in memory, so the size alone is no bound. */
enum { DECODING_BUDGET = 8 * WIRE_LARGEST_MESSAGE, ALLOCATION_OVERHEAD = 16 };

static void *spend(void *spent_so_far, size_t size) {
    size_t *spent = spent_so_far;
    *spent += size + ALLOCATION_OVERHEAD;
    return *spent <= DECODING_BUDGET ? malloc(size) : NULL;
}

static void release(void *spent_so_far, void *memory) {
    (void)spent_so_far;
    free(memory);
}

uint8_t *message_pack(const ProtobufCMessage *message, size_t *size) {
    uint8_t *bytes = must_alloc(protobuf_c_message_get_packed_size(message) + 1, 1);
    *size = protobuf_c_message_pack(message, bytes);
    return bytes;
}

static void *decode(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size,
                    error *err) {
    if (size == 0 || size > WIRE_LARGEST_MESSAGE) {
        error_set(err, "the message has %zu bytes; it must have 1 to %d", size,
                  WIRE_LARGEST_MESSAGE);
        return NULL;
    }
    size_t spent = 0;
    ProtobufCAllocator allocator = {.alloc = spend, .free = release, .allocator_data = &spent};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (!message && spent > DECODING_BUDGET)
        error_set(err, "the message needs more than %d bytes to decode", DECODING_BUDGET);
    else if (!message)
        error_set(err, "the message is not valid protobuf for %s", type->name);
    return message;
}

Wire__Up *message_unpack_up(const uint8_t *bytes, size_t size, error *err) {
    Wire__Up *message = decode(&wire__up__descriptor, bytes, size, err);
    if (!message || check_up(message, err))
        return message;
    message_free(&message->base);
    return NULL;
}

Wire__Down *message_unpack_down(const uint8_t *bytes, size_t size, error *err) {
    Wire__Down *message = decode(&wire__down__descriptor, bytes, size, err);
    if (!message || check_down(message, err))
        return message;
    message_free(&message->base);
    return NULL;
}

void message_free(ProtobufCMessage *message) {
    protobuf_c_message_free_unpacked(message, NULL);
}
