#include "proto/zmq/descriptor_limit.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "common/log.h"
#include "common/memory.h"

#define MONITOR_ADDRESS "inproc://gate"

enum { MOST_RESERVED = 1024 };

struct descriptor_limit {
    pump *guarded, *monitor;
    uint16_t port;
    uint64_t hung_up;
};

typedef struct {
    int limit, first_reserved, first_surplus;
} zones;

static zones measure_zones(void) {
    struct rlimit files = {.rlim_cur = INT_MAX};
    getrlimit(RLIMIT_NOFILE, &files);
    int limit = (int)MIN(files.rlim_cur, INT_MAX);
    int kept = MIN(limit / 4, MOST_RESERVED);
    return (zones){limit, limit - kept, limit - kept - kept / 4};
}

bool descriptor_limit_is_surplus(int descriptor) {
    return descriptor >= measure_zones().first_surplus;
}

/* ZeroMQ may have closed it since, and its number may be a pool's or an HTTP client's by now. */
static bool is_still_a_peer(const descriptor_limit *d, int descriptor) {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } local = {0};
    socklen_t size = sizeof local;
    if (getsockname(descriptor, &local.any, &size) != 0)
        return false;
    return (local.any.sa_family == AF_INET && ntohs(local.four.sin_port) == d->port) ||
           (local.any.sa_family == AF_INET6 && ntohs(local.six.sin6_port) == d->port);
}

/* An event's first frame has its number and the descriptor, and its second is the address. */
static void read_monitor(void *context, zmq_msg_t *frame) {
    descriptor_limit *d = context;
    if (!zmq_msg_more(frame))
        return;
    int32_t descriptor = 0;
    memcpy(&descriptor, (const char *)zmq_msg_data(frame) + sizeof(uint16_t), sizeof descriptor);
    zones now = measure_zones();
    if (descriptor < now.first_reserved || !is_still_a_peer(d, descriptor))
        return;
    shutdown(descriptor, SHUT_RDWR); /* ZeroMQ then closes it, as if the peer had left. */
    d->hung_up++;
    if ((d->hung_up & (d->hung_up - 1)) == 0)
        log_warning("hung up on a rig (%" PRIu64 " so far): only %d files may be open; raise the "
                    "limit (LimitNOFILE= in systemd)",
                    d->hung_up, now.limit);
}

descriptor_limit *descriptor_limit_open(uv_loop_t *loop, void *zmq_context, pump *guarded,
                                        error *err) {
    descriptor_limit *d = must_alloc(1, sizeof *d);
    d->guarded = guarded;
    d->monitor = pump_open(loop, zmq_context, ZMQ_PAIR, read_monitor, d, err);
    /* On a full queue ZeroMQ's thread would block, and descriptor_limit_close() with it. So this
     * one holds as many events as there are connections made during one turn of the loop. */
    if (d->monitor && pump_set(d->monitor, ZMQ_RCVHWM, 0) &&
        zmq_socket_monitor(pump_socket(guarded), MONITOR_ADDRESS, ZMQ_EVENT_ACCEPTED) == 0 &&
        zmq_connect(pump_socket(d->monitor), MONITOR_ADDRESS) == 0)
        return d;
    if (d->monitor)
        error_set(err, "cannot watch ZeroMQ's connections: %s", zmq_strerror(errno));
    descriptor_limit_close(&d);
    return NULL;
}

void descriptor_limit_set_port(descriptor_limit *d, uint16_t port) {
    d->port = port;
}

void descriptor_limit_close(descriptor_limit **d) {
    if (!*d)
        return;
    zmq_socket_monitor(pump_socket((*d)->guarded), NULL, 0);
    pump_close(&(*d)->monitor);
    free(*d);
    *d = NULL;
}
