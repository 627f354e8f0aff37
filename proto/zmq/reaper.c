#include "proto/zmq/reaper.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/memory.h"

#define STATUS_FILE "/proc/self/status"

enum {
    TICKS_PER_ROUND = 50,
    MIN_VISITS = 256,            /* in a tick */
    ALARMING_GROWTH = 16 * 1024, /* KiB */
    FRAME_OVERHEAD = 42,         /* the most that ZMTP and CURVE add */
};

typedef union {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} socket_address;

/* One descriptor. */
typedef struct {
    uint64_t cookie; /* of the socket that the last visit found there */
    bool watched;
    bool overfull;                  /* it held too much then */
    uint64_t passed, passed_lately; /* bytes: up to that visit, and since */
    uint64_t session_seen_at;
} descriptor_state;

struct reaper {
    socket_address bound;
    int status_file; /* kept open, since it is needed most when descriptors have run out */
    reaper_report *report;
    void *context;
    descriptor_state *descriptors;
    size_t count, next;
    uint64_t ticks;
    long peak_memory; /* at the last full round */
};

reaper *reaper_open(const struct sockaddr_storage *bound, reaper_report *report, void *context,
                    error *err) {
    reaper *r = must_alloc(1, sizeof *r);
    *r = (reaper){.report = report, .context = context};
    memcpy(&r->bound, bound, sizeof r->bound);
    r->status_file = open(STATUS_FILE, O_RDONLY | O_CLOEXEC);
    if (r->status_file >= 0)
        return r;
    error_set(err, "cannot watch the rigs' connections through /proc: %s", strerror(errno));
    reaper_close(&r);
    return NULL;
}

void reaper_close(reaper **r) {
    if (!*r)
        return;
    if ((*r)->status_file >= 0)
        close((*r)->status_file);
    free((*r)->descriptors);
    free(*r);
    *r = NULL;
}

static void make_room(reaper *r, size_t count) {
    if (count <= r->count)
        return;
    count = MAX(count, 2 * r->count);
    r->descriptors = must_resize(r->descriptors, count, sizeof *r->descriptors);
    memset(r->descriptors + r->count, 0, (count - r->count) * sizeof *r->descriptors);
    r->count = count;
}

void reaper_count(reaper *r, int descriptor, size_t size) {
    if (descriptor < 0)
        return;
    make_room(r, (size_t)descriptor + 1);
    r->descriptors[descriptor].passed_lately += size + FRAME_OVERHEAD;
}

void reaper_note_session(reaper *r, int descriptor) {
    if (descriptor >= 0 && (size_t)descriptor < r->count)
        r->descriptors[descriptor].session_seen_at = r->ticks;
}

bool reaper_is_peer(const reaper *r, int descriptor) {
    socket_address local = {.six = {0}};
    int listens = 1;
    if (getsockname(descriptor, &local.any, &(socklen_t){sizeof local}) != 0 ||
        local.any.sa_family != r->bound.any.sa_family ||
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) ||
        listens)
        return false;
    if (local.any.sa_family == AF_INET) {
        in_addr_t host = r->bound.four.sin_addr.s_addr;
        return local.four.sin_port == r->bound.four.sin_port &&
               (host == INADDR_ANY || host == local.four.sin_addr.s_addr);
    }
    const struct in6_addr *host = &r->bound.six.sin6_addr;
    return local.six.sin6_port == r->bound.six.sin6_port &&
           (IN6_IS_ADDR_UNSPECIFIED(host) || IN6_ARE_ADDR_EQUAL(host, &local.six.sin6_addr));
}

static bool holds_too_much(descriptor_state *at, int descriptor) {
    struct tcp_info info = {0};
    getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    at->passed = MIN(at->passed, info.tcpi_bytes_received);
    uint64_t held = info.tcpi_bytes_received - at->passed;
    int unread = 0;
    return held > REAPER_MAX_HELD && ioctl(descriptor, FIONREAD, &unread) == 0 &&
           held > REAPER_MAX_HELD + (uint64_t)unread;
}

/* ZeroMQ still owns the descriptor, and closes it when it reads the end. */
static void close_peer(const reaper *r, descriptor_state *at, int descriptor, const char *why) {
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    char address[NI_MAXHOST];
    if (getpeername(descriptor, (struct sockaddr *)&peer, &size) != 0 ||
        shutdown(descriptor, SHUT_RDWR) != 0)
        return;
    at->watched = false;
    if (getnameinfo((struct sockaddr *)&peer, size, address, sizeof address, NULL, 0,
                    NI_NUMERICHOST) == 0)
        r->report(r->context, address, why);
}

static void visit(reaper *r, int descriptor) {
    descriptor_state *at = &r->descriptors[descriptor];
    uint64_t cookie = 0;
    getsockopt(descriptor, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    if (cookie != at->cookie)
        *at = (descriptor_state){.cookie = cookie,
                                 .watched = cookie != 0 && reaper_is_peer(r, descriptor),
                                 .passed_lately = at->passed_lately,
                                 .session_seen_at = r->ticks};
    /* Whole messages may be waiting their turn, but not from one visit to the next. */
    bool stuck = at->overfull && at->passed_lately == 0;
    at->passed += at->passed_lately;
    at->passed_lately = 0;
    at->overfull = at->watched && holds_too_much(at, descriptor);
    if (at->overfull && stuck)
        close_peer(r, at, descriptor, "has sent over 1 MiB of a message that does not end");
    else if (at->watched && r->ticks - at->session_seen_at >= REAPER_IDLE_TICKS)
        close_peer(r, at, descriptor, "has had no session for 30 s");
}

/* The size of the kernel's table, which no descriptor reaches. */
static size_t count_descriptors(const reaper *r) {
    char text[1024] = "";
    const char *line =
        pread(r->status_file, text, sizeof text - 1, 0) > 0 ? strstr(text, "\nFDSize:") : NULL;
    return line ? strtoul(line + strlen("\nFDSize:"), NULL, 10) : 0;
}

void reaper_tick(reaper *r) {
    r->ticks++;
    make_room(r, count_descriptors(r));
    size_t visits = MAX(MIN_VISITS, r->count / TICKS_PER_ROUND + 1);
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    if (usage.ru_maxrss - r->peak_memory >= ALARMING_GROWTH) {
        r->peak_memory = usage.ru_maxrss;
        visits = r->count;
    }
    for (visits = MIN(visits, r->count); visits > 0; visits--) {
        r->next = (r->next + 1) % r->count;
        visit(r, (int)r->next);
    }
}
