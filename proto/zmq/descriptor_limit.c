#include "proto/zmq/descriptor_limit.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/resource.h>

#include "common/log.h"
#include "common/memory.h"

enum { MAX_RESERVED = 1024 };

typedef struct {
    int limit, first_reserved, first_surplus;
} zones;

static zones measure_zones(void) {
    struct rlimit files = {.rlim_cur = INT_MAX};
    getrlimit(RLIMIT_NOFILE, &files);
    int limit = (int)MIN(files.rlim_cur, INT_MAX);
    int kept = MIN(limit / 4, MAX_RESERVED);
    return (zones){limit, limit - kept, limit - kept - kept / 4};
}

bool descriptor_limit_is_surplus(int descriptor) {
    return descriptor >= measure_zones().first_surplus;
}

void descriptor_limit_enforce(const reaper *peers, int descriptor, uint64_t *hung_up) {
    zones now = measure_zones();
    /* ZeroMQ may have closed it since, and its number may be a pool's or an HTTP client's by now.
     */
    if (descriptor < now.first_reserved || !reaper_is_peer(peers, descriptor))
        return;
    shutdown(descriptor, SHUT_RDWR); /* ZeroMQ then closes it, as if the peer had left. */
    uint64_t count = ++*hung_up;
    if ((count & (count - 1)) == 0)
        log_warning("hung up on a rig (%" PRIu64 " so far): only %d files may be open; raise the "
                    "limit (LimitNOFILE= in systemd)",
                    count, now.limit);
}
