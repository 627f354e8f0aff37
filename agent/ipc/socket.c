#include "agent/ipc/socket.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/memory.h"

enum { LENGTH_SIZE = sizeof(uint32_t) };

struct ipc_socket {
    int descriptor;
    size_t filled;
    uint8_t frame[LENGTH_SIZE + WIRE_MAX_MESSAGE];
};

ipc_socket *ipc_open(int descriptor) {
    ipc_socket *s = must_alloc(1, sizeof *s);
    s->descriptor = descriptor;
    return s;
}

bool ipc_send_bytes(ipc_socket *s, const void *bytes, size_t size, bool may_wait) {
    uint32_t length = htole32((uint32_t)size);
    uint8_t *frame = must_alloc(LENGTH_SIZE + size, 1);
    memcpy(frame, &length, LENGTH_SIZE);
    memcpy(frame + LENGTH_SIZE, bytes, size);
    size += LENGTH_SIZE;
    int flags = MSG_NOSIGNAL | (may_wait ? 0 : MSG_DONTWAIT);
    size_t done = 0;
    while (done < size) {
        ssize_t sent = send(s->descriptor, frame + done, size - done, flags);
        if (sent < 0 && errno != EINTR)
            break;
        done += MAX(sent, 0);
    }
    free(frame);
    return done == size;
}

bool ipc_send(ipc_socket *s, const ProtobufCMessage *message, bool may_wait) {
    size_t size = 0;
    uint8_t *bytes = message_pack(message, &size);
    bool sent = ipc_send_bytes(s, bytes, size, may_wait);
    free(bytes);
    return sent;
}

bool ipc_report(ipc_socket *s, Wire__DeviceReport *report) {
    Wire__Heartbeat beat = WIRE__HEARTBEAT__INIT;
    beat.devices = &report;
    beat.n_devices = 1;
    return ipc_send(s, &UP_MESSAGE(HEARTBEAT, heartbeat, &beat).base, true);
}

/* How long the frame is, as far as its bytes so far tell. */
static size_t frame_size(const ipc_socket *s) {
    uint32_t length = 0;
    if (s->filled >= LENGTH_SIZE)
        memcpy(&length, s->frame, LENGTH_SIZE);
    return LENGTH_SIZE + (size_t)le32toh(length);
}

ipc_result ipc_receive(ipc_socket *s, const uint8_t **bytes, size_t *size) {
    while (s->filled < frame_size(s)) {
        if (frame_size(s) > sizeof s->frame)
            return IPC_ENDED;
        ssize_t got =
            recv(s->descriptor, s->frame + s->filled, frame_size(s) - s->filled, MSG_DONTWAIT);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return IPC_EMPTY;
        if (got <= 0)
            return IPC_ENDED;
        s->filled += (size_t)got;
    }
    *bytes = s->frame + LENGTH_SIZE;
    *size = s->filled - LENGTH_SIZE;
    s->filled = 0;
    return IPC_MESSAGE;
}

void ipc_close(ipc_socket **s) {
    if (*s)
        close((*s)->descriptor);
    free(*s);
    *s = NULL;
}
