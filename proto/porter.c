#include "proto/porter.h"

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
    LEAST_VISITS = 256,          /* in a tick */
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
    bool laden;                     /* it held too much then */
    uint64_t passed, passed_lately; /* bytes: up to that visit, and since */
    uint64_t vouched_at;
} place;

struct porter {
    socket_address home;
    int status_file; /* kept open, since it is needed most when descriptors have run out */
    porter_report *report;
    void *context;
    place *places;
    size_t count, next;
    uint64_t ticks;
    long peak_memory; /* at the last full round */
};

porter *porter_open(const struct sockaddr_storage *home, porter_report *report, void *context,
                    error *err) {
    porter *p = must_alloc(1, sizeof *p);
    *p = (porter){.report = report, .context = context};
    memcpy(&p->home, home, sizeof p->home);
    p->status_file = open(STATUS_FILE, O_RDONLY | O_CLOEXEC);
    if (p->status_file >= 0)
        return p;
    error_set(err, "cannot watch the rigs' connections through /proc: %s", strerror(errno));
    porter_close(&p);
    return NULL;
}

void porter_close(porter **p) {
    if (!*p)
        return;
    if ((*p)->status_file >= 0)
        close((*p)->status_file);
    free((*p)->places);
    free(*p);
    *p = NULL;
}

static void make_room(porter *p, size_t count) {
    if (count <= p->count)
        return;
    count = MAX(count, 2 * p->count);
    p->places = must_resize(p->places, count, sizeof *p->places);
    memset(p->places + p->count, 0, (count - p->count) * sizeof *p->places);
    p->count = count;
}

void porter_count(porter *p, int descriptor, size_t size) {
    if (descriptor < 0)
        return;
    make_room(p, (size_t)descriptor + 1);
    p->places[descriptor].passed_lately += size + FRAME_OVERHEAD;
}

void porter_vouch(porter *p, int descriptor) {
    if (descriptor >= 0 && (size_t)descriptor < p->count)
        p->places[descriptor].vouched_at = p->ticks;
}

static bool is_guest(const porter *p, int descriptor) {
    socket_address local = {.six = {0}};
    int listens = 1;
    if (getsockname(descriptor, &local.any, &(socklen_t){sizeof local}) != 0 ||
        local.any.sa_family != p->home.any.sa_family ||
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) ||
        listens)
        return false;
    if (local.any.sa_family == AF_INET) {
        in_addr_t host = p->home.four.sin_addr.s_addr;
        return local.four.sin_port == p->home.four.sin_port &&
               (host == INADDR_ANY || host == local.four.sin_addr.s_addr);
    }
    const struct in6_addr *host = &p->home.six.sin6_addr;
    return local.six.sin6_port == p->home.six.sin6_port &&
           (IN6_IS_ADDR_UNSPECIFIED(host) || IN6_ARE_ADDR_EQUAL(host, &local.six.sin6_addr));
}

static bool holds_too_much(place *at, int descriptor) {
    struct tcp_info info = {0};
    getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    at->passed = MIN(at->passed, info.tcpi_bytes_received);
    uint64_t held = info.tcpi_bytes_received - at->passed;
    int unread = 0;
    return held > PORTER_MOST_HELD && ioctl(descriptor, FIONREAD, &unread) == 0 &&
           held > PORTER_MOST_HELD + (uint64_t)unread;
}

/* ZeroMQ still owns the descriptor, and closes it when it reads the end. */
static void expel(const porter *p, place *at, int descriptor, const char *why) {
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    char address[NI_MAXHOST];
    if (getpeername(descriptor, (struct sockaddr *)&peer, &size) != 0 ||
        shutdown(descriptor, SHUT_RDWR) != 0)
        return;
    at->watched = false;
    if (getnameinfo((struct sockaddr *)&peer, size, address, sizeof address, NULL, 0,
                    NI_NUMERICHOST) == 0)
        p->report(p->context, address, why);
}

static void visit(porter *p, int descriptor) {
    place *at = &p->places[descriptor];
    uint64_t cookie = 0;
    getsockopt(descriptor, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    if (cookie != at->cookie)
        *at = (place){.cookie = cookie,
                      .watched = cookie != 0 && is_guest(p, descriptor),
                      .passed_lately = at->passed_lately,
                      .vouched_at = p->ticks};
    /* Whole messages may be waiting their turn, but not from one visit to the next. */
    bool stuck = at->laden && at->passed_lately == 0;
    at->passed += at->passed_lately;
    at->passed_lately = 0;
    at->laden = at->watched && holds_too_much(at, descriptor);
    if (at->laden && stuck)
        expel(p, at, descriptor, "has sent over 1 MiB of a message that does not end");
    else if (at->watched && p->ticks - at->vouched_at >= PORTER_PATIENCE)
        expel(p, at, descriptor, "has had no session for 30 s");
}

/* The size of the kernel's table, which no descriptor reaches. */
static size_t count_descriptors(const porter *p) {
    char text[1024] = "";
    const char *line =
        pread(p->status_file, text, sizeof text - 1, 0) > 0 ? strstr(text, "\nFDSize:") : NULL;
    return line ? strtoul(line + strlen("\nFDSize:"), NULL, 10) : 0;
}

void porter_tick(porter *p) {
    p->ticks++;
    make_room(p, count_descriptors(p));
    size_t visits = MAX(LEAST_VISITS, p->count / TICKS_PER_ROUND + 1);
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    if (usage.ru_maxrss - p->peak_memory >= ALARMING_GROWTH) {
        p->peak_memory = usage.ru_maxrss;
        visits = p->count;
    }
    for (visits = MIN(visits, p->count); visits > 0; visits--) {
        p->next = (p->next + 1) % p->count;
        visit(p, (int)p->next);
    }
}
