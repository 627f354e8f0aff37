#include "controller/http/listener.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "controller/config/state_dir.h"

/* Returns -1 with errno set. */
static int listen_at(const struct sockaddr *address, socklen_t size) {
    int listener = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -1;
    /* A restart must not wait for the last start's connections to time out. */
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    /* Whoever can connect to the control socket commands the controller. Its mode is narrowed
     * before listen(), so that nobody slips in. */
    const char *path = ((const struct sockaddr_un *)address)->sun_path;
    if (bind(listener, address, size) == 0 &&
        (address->sa_family != AF_UNIX || chmod(path, 0600) == 0) &&
        listen(listener, SOMAXCONN) == 0)
        return listener;
    int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

int listener_open_tcp(const host_port *at, error *err) {
    struct sockaddr_storage address = {0};
    address_to_socket(at, &address);
    int listener = listen_at((struct sockaddr *)&address, sizeof address);
    if (listener < 0)
        error_set(err, "cannot serve HTTP on %s:%u: %s; free that address, or change \"http\"",
                  at->host, at->port, strerror(errno));
    return listener;
}

int listener_open_control(const char *state_dir, error *err) {
    struct sockaddr_un address;
    int directory = state_dir_socket(state_dir, &address, err);
    if (directory < 0)
        return -1;
    unlink(address.sun_path);
    int listener = listen_at((struct sockaddr *)&address, sizeof address);
    if (listener < 0)
        error_set(err, "cannot make the control socket in %s: %s", state_dir, strerror(errno));
    close(directory);
    return listener;
}
