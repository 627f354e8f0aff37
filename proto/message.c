#include "proto/message.h"

#include <string.h>

#include "common/memory.h"
#include "common/region.h"
#include "proto/check.h"

/* Two bytes on the wire can stand for a hundred in memory, so the size alone is no bound. */
enum { DECODING_BUDGET = 8 * WIRE_MAX_MESSAGE };

/* A Heartbeat has many parts for each GPU, and malloc() is slow on a large farm's heap. So the
 * parts share blocks, which are sized by the message. */
enum { TYPICAL_GROWTH = 8, MIN_BLOCK = 512, MAX_BLOCK = 16 * 1024 };

typedef struct {
    union { /* first, so that a message is its decoding */
        Wire__Up up;
        Wire__Down down;
    };
    region memory; /* which holds this too */
} decoding;

typedef struct {
    region memory;
    size_t spent;
} decoding_budget;

static void *take_memory(void *context, size_t size) {
    decoding_budget *budget = context;
    budget->spent += region_cost(MIN(size, DECODING_BUDGET));
    return budget->spent <= DECODING_BUDGET ? region_take(&budget->memory, size) : NULL;
}

static void keep_until_the_end(void *context, void *memory) {
    (void)context;
    (void)memory;
}

uint8_t *message_pack(const ProtobufCMessage *message, size_t *size) {
    uint8_t *bytes = must_resize(NULL, protobuf_c_message_get_packed_size(message), 1);
    *size = protobuf_c_message_pack(message, bytes);
    return bytes;
}

static void *decode(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size,
                    error *err) {
    if (size == 0 || size > WIRE_MAX_MESSAGE) {
        error_set(err, "the message has %zu bytes; it must have 1 to %d", size, WIRE_MAX_MESSAGE);
        return NULL;
    }
    decoding_budget budget = {.memory.block_size =
                                  MIN(MIN_BLOCK + TYPICAL_GROWTH * size, MAX_BLOCK)};
    decoding *result = region_take(&budget.memory, sizeof *result);
    ProtobufCAllocator allocator = {
        .alloc = take_memory, .free = keep_until_the_end, .allocator_data = &budget};
    const ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (message) {
        result->memory = budget.memory;
        return memcpy(result, message, type->sizeof_message);
    }
    region_free(&budget.memory);
    if (budget.spent > DECODING_BUDGET)
        error_set(err, "the message needs more than %d bytes to decode", DECODING_BUDGET);
    else
        error_set(err, "the message is not valid protobuf for %s", type->name);
    return NULL;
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
    region_free(&((decoding *)message)->memory);
}
