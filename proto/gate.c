#include "proto/gate.h"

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

enum { MOST_KEPT = 1024 };

struct gate {
    pump *guarded, *monitor;
    uint16_t port;
    uint64_t hung_up;
};

typedef struct {
    int limit, first_kept, first_of_lobby;
} zones;

static zones measure_zones(void) {
    struct rlimit files = {.rlim_cur = INT_MAX};
    getrlimit(RLIMIT_NOFILE, &files);
    int limit = (int)MIN(files.rlim_cur, INT_MAX);
    int kept = MIN(limit / 4, MOST_KEPT);
    return (zones){limit, limit - kept, limit - kept - kept / 4};
}

bool gate_is_surplus(int descriptor) {
    return descriptor >= measure_zones().first_of_lobby;
}

/* ZeroMQ may have closed it since, and its number may be a pool's or an HTTP client's by now. */
static bool is_still_a_peer(const gate *g, int descriptor) {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } local = {0};
    socklen_t size = sizeof local;
    if (getsockname(descriptor, &local.any, &size) != 0)
        return false;
    return (local.any.sa_family == AF_INET && ntohs(local.four.sin_port) == g->port) ||
           (local.any.sa_family == AF_INET6 && ntohs(local.six.sin6_port) == g->port);
}

/* An event's first frame has its number and the descriptor, and its second is the address. */
static void read_monitor(void *context, zmq_msg_t *frame) {
    gate *g = context;
    if (!zmq_msg_more(frame))
        return;
    int32_t descriptor = 0;
    memcpy(&descriptor, (const char *)zmq_msg_data(frame) + sizeof(uint16_t), sizeof descriptor);
    zones now = measure_zones();
    if (descriptor < now.first_kept || !is_still_a_peer(g, descriptor))
        return;
    shutdown(descriptor, SHUT_RDWR); /* ZeroMQ then closes it, as if the peer had left. */
    g->hung_up++;
    if ((g->hung_up & (g->hung_up - 1)) == 0)
        log_warning("hung up on a rig (%" PRIu64 " so far): only %d files may be open; raise the "
                    "limit (LimitNOFILE= in systemd)",
                    g->hung_up, now.limit);
}

gate *gate_open(uv_loop_t *loop, void *zmq_context, pump *guarded, error *err) {
    gate *g = must_alloc(1, sizeof *g);
    g->guarded = guarded;
    g->monitor = pump_open(loop, zmq_context, ZMQ_PAIR, read_monitor, g, err);
    /* On a full queue ZeroMQ's thread would block, and gate_close() with it. So this one holds as
     * many events as there are connections made during one turn of the loop. */
    if (g->monitor && pump_set(g->monitor, ZMQ_RCVHWM, 0) &&
        zmq_socket_monitor(pump_socket(guarded), MONITOR_ADDRESS, ZMQ_EVENT_ACCEPTED) == 0 &&
        zmq_connect(pump_socket(g->monitor), MONITOR_ADDRESS) == 0)
        return g;
    if (g->monitor)
        error_set(err, "cannot watch ZeroMQ's connections: %s", zmq_strerror(errno));
    gate_close(&g);
    return NULL;
}

void gate_set_port(gate *g, uint16_t port) {
    g->port = port;
}

void gate_close(gate **g) {
    if (!*g)
        return;
    zmq_socket_monitor(pump_socket((*g)->guarded), NULL, 0);
    pump_close(&(*g)->monitor);
    free(*g);
    *g = NULL;
}
