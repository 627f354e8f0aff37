#include "common/notify.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/number.h"
#include "common/text.h"

enum { SIGNS_PER_TIMEOUT = 4 };

_Static_assert(sizeof((service_notifier *)NULL)->address ==
                   sizeof((struct sockaddr_un *)NULL)->sun_path,
               "an address fits");

static uint64_t take_number(const char *variable, uint64_t otherwise) {
    const char *text = getenv(variable);
    uint64_t number = 0;
    bool given = text && number_parse_u64(text, &number);
    unsetenv(variable);
    return given ? number : otherwise;
}

service_notifier notify_open(void) {
    service_notifier n = {0};
    const char *address = getenv("NOTIFY_SOCKET");
    if (address && !text_copy(n.address, sizeof n.address, address))
        n.address[0] = '\0';
    unsetenv("NOTIFY_SOCKET");
    uint64_t self = (uint64_t)getpid();
    uint64_t timeout = take_number("WATCHDOG_USEC", 0);
    if (take_number("WATCHDOG_PID", self) == self)
        n.interval = (duration)(timeout / SIGNS_PER_TIMEOUT);
    return n;
}

static void send_state(const service_notifier *n, const char *state) {
    struct sockaddr_un to = {.sun_family = AF_UNIX};
    size_t size = strlen(n->address);
    int fd = size > 0 ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
    if (fd < 0)
        return;
    memcpy(to.sun_path, n->address, size);
    if (to.sun_path[0] == '@') /* an abstract address */
        to.sun_path[0] = '\0';
    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (const struct sockaddr *)&to,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size));
    close(fd);
}

void notify_ready(const service_notifier *n) {
    send_state(n, "READY=1");
}

void notify_stopping(const service_notifier *n) {
    send_state(n, "STOPPING=1");
}

void notify_alive(service_notifier *n, instant now) {
    if (n->interval == 0 || now < n->due)
        return;
    n->due = now + n->interval;
    send_state(n, "WATCHDOG=1");
}
