#include "agent/channel.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"

enum { LENGTH_SIZE = sizeof(uint32_t) };

struct channel {
    int descriptor;
    size_t filled;
    uint8_t frame[LENGTH_SIZE + WIRE_LARGEST_MESSAGE];
};

channel *channel_open(int descriptor) {
    channel *c = must_alloc(1, sizeof *c);
    c->descriptor = descriptor;
    return c;
}

channel *channel_inherit(void) {
    struct stat found;
    bool given = fstat(CHANNEL_WORKER_DESCRIPTOR, &found) == 0 && S_ISSOCK(found.st_mode);
    return given ? channel_open(CHANNEL_WORKER_DESCRIPTOR) : NULL;
}

bool channel_send(channel *c, const ProtobufCMessage *message, bool may_wait) {
    size_t size = LENGTH_SIZE + protobuf_c_message_get_packed_size(message);
    uint8_t *frame = must_alloc(size, 1);
    uint32_t length = htole32((uint32_t)protobuf_c_message_pack(message, frame + LENGTH_SIZE));
    memcpy(frame, &length, LENGTH_SIZE);
    int flags = MSG_NOSIGNAL | (may_wait ? 0 : MSG_DONTWAIT);
    size_t done = 0;
    while (done < size) {
        ssize_t sent = send(c->descriptor, frame + done, size - done, flags);
        if (sent < 0 && errno != EINTR)
            break;
        done += MAX(sent, 0);
    }
    free(frame);
    return done == size;
}

bool channel_report(channel *c, Wire__DeviceReport *report) {
    Wire__Heartbeat beat = WIRE__HEARTBEAT__INIT;
    beat.devices = &report;
    beat.n_devices = 1;
    return channel_send(c, &UP_MESSAGE(HEARTBEAT, heartbeat, &beat).base, true);
}

/* How long the frame is, as far as its bytes so far tell. */
static size_t frame_size(const channel *c) {
    uint32_t length = 0;
    if (c->filled >= LENGTH_SIZE)
        memcpy(&length, c->frame, LENGTH_SIZE);
    return LENGTH_SIZE + (size_t)le32toh(length);
}

channel_result channel_receive(channel *c, const uint8_t **bytes, size_t *size) {
    while (c->filled < frame_size(c)) {
        if (frame_size(c) > sizeof c->frame)
            return CHANNEL_ENDED;
        ssize_t got =
            recv(c->descriptor, c->frame + c->filled, frame_size(c) - c->filled, MSG_DONTWAIT);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return CHANNEL_EMPTY;
        if (got <= 0)
            return CHANNEL_ENDED;
        c->filled += (size_t)got;
    }
    *bytes = c->frame + LENGTH_SIZE;
    *size = c->filled - LENGTH_SIZE;
    c->filled = 0;
    return CHANNEL_MESSAGE;
}

void channel_close(channel **c) {
    if (*c)
        close((*c)->descriptor);
    free(*c);
    *c = NULL;
}
