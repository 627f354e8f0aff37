#include "tests/bench/simulator/link.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/memory.h"
#include "pow/words.h"

enum {
    GREETING_SIZE = 64,
    FLAG_LONG = 2,
    FLAG_COMMAND = 4,
    KEY = WIRE_KEY_SIZE,
    MAC = crypto_box_MACBYTES,
    SHORT_NONCE = 8,
    LONG_NONCE = 16,
    COOKIE_SIZE = 96,
    NAME_SIZE = 8, /* of WELCOME and MESSAGE, with the byte that gives the length */
};

typedef struct {
    uint8_t bytes[crypto_box_NONCEBYTES];
} nonce;

static nonce nonce_of(const char *prefix, const uint8_t *rest, size_t rest_size) {
    nonce made;
    memcpy(made.bytes, prefix, sizeof made.bytes - rest_size);
    memcpy(made.bytes + sizeof made.bytes - rest_size, rest, rest_size);
    return made;
}

/* Room for `size` more bytes, which the caller fills. */
static uint8_t *extend(link_buffer *buffer, size_t size) {
    if (buffer->size + size > buffer->room) {
        buffer->room = buffer->size + size;
        buffer->bytes = must_resize(buffer->bytes, buffer->room, 1);
    }
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

static void append(link_buffer *buffer, const void *bytes, size_t size) {
    if (size > 0)
        memcpy(extend(buffer, size), bytes, size);
}

/* A frame of `head`, the next short nonce, and `plain` in a box. */
static void send_box(curve_link *l, uint8_t flags, const void *head, size_t head_size,
                     const char *nonce_prefix, const uint8_t *plain, size_t size) {
    uint8_t start[9] = {flags | FLAG_LONG};
    store_be64(start + 1, head_size + SHORT_NONCE + MAC + size);
    append(&l->out, start, sizeof start);
    append(&l->out, head, head_size);
    uint8_t *out = extend(&l->out, SHORT_NONCE + MAC + size);
    store_be64(out, ++l->nonce);
    crypto_box_easy_afternm(out + SHORT_NONCE, plain, size,
                            nonce_of(nonce_prefix, out, SHORT_NONCE).bytes, l->box_key);
}

static bool send_hello(curve_link *l) {
    const uint8_t greeting[GREETING_SIZE] = {0xff, [9] = 0x7f, 3, 0, 'C', 'U', 'R', 'V', 'E'};
    append(&l->out, greeting, sizeof greeting);
    uint8_t head[80 + KEY] = "\5HELLO\1";
    const uint8_t zeros[64] = {0};
    crypto_box_keypair(head + 80, l->passing_secret);
    memcpy(l->passing_public, head + 80, KEY);
    if (crypto_box_beforenm(l->box_key, l->keys->farm_key, l->passing_secret) != 0)
        return false;
    send_box(l, FLAG_COMMAND, head, sizeof head, "CurveZMQHELLO---", zeros, sizeof zeros);
    l->phase = LINK_AWAITS_GREETING;
    return true;
}

/* The vouch ties this connection's key to the rig's own. */
static bool send_initiate(curve_link *l, const uint8_t *servers_key, const uint8_t *cookie) {
    static const char properties[] = "\13Socket-Type\0\0\0\6DEALER";
    uint8_t vouched[2 * KEY];
    memcpy(vouched, l->passing_public, KEY);
    memcpy(vouched + KEY, l->keys->farm_key, KEY);

    uint8_t plain[KEY + LONG_NONCE + MAC + sizeof vouched + sizeof properties - 1];
    uint8_t *vouch = plain + KEY;
    memcpy(plain, l->keys->public_key, KEY);
    randombytes_buf(vouch, LONG_NONCE);
    memcpy(vouch + LONG_NONCE + MAC + sizeof vouched, properties, sizeof properties - 1);
    if (crypto_box_easy(vouch + LONG_NONCE, vouched, sizeof vouched,
                        nonce_of("VOUCH---", vouch, LONG_NONCE).bytes, servers_key,
                        l->keys->secret_key) != 0 ||
        crypto_box_beforenm(l->box_key, servers_key, l->passing_secret) != 0)
        return false;
    uint8_t head[9 + COOKIE_SIZE] = "\10INITIATE";
    memcpy(head + 9, cookie, COOKIE_SIZE);
    send_box(l, FLAG_COMMAND, head, sizeof head, "CurveZMQINITIATE", plain, sizeof plain);
    l->phase = LINK_AWAITS_READY;
    return true;
}

/* Opens in place what follows a command's name: a nonce and a box. NULL unless it is sound. */
static uint8_t *open_box(const curve_link *l, uint8_t *frame, size_t *size,
                         const char *nonce_prefix) {
    size_t nonce_size = crypto_box_NONCEBYTES - strlen(nonce_prefix);
    if (*size == 0 || *size < 1 + frame[0] + nonce_size + MAC)
        return NULL;
    uint8_t *box = frame + 1 + frame[0] + nonce_size;
    *size -= (size_t)(box - frame) + MAC;
    nonce once = nonce_of(nonce_prefix, box - nonce_size, nonce_size);
    return crypto_box_open_easy_afternm(box + MAC, box, *size + MAC, once.bytes, l->box_key) == 0
               ? box + MAC
               : NULL;
}

static bool take_frame(curve_link *l, uint8_t *frame, size_t size, link_reader *reader,
                       void *context) {
    if (l->phase == LINK_AWAITS_WELCOME) {
        const uint8_t *plain = open_box(l, frame, &size, "WELCOME-");
        return plain && size == KEY + COOKIE_SIZE && send_initiate(l, plain, plain + KEY);
    }
    if (l->phase == LINK_AWAITS_READY) {
        l->phase = LINK_OPEN;
        return open_box(l, frame, &size, "CurveZMQREADY---") != NULL;
    }
    const uint8_t *plain = open_box(l, frame, &size, "CurveZMQMESSAGES");
    return plain && size > 0 && reader(context, plain + 1, size - 1);
}

/* Takes the whole frames, and keeps the rest for later. */
static bool take_bytes(curve_link *l, uint8_t *bytes, size_t size, link_reader *reader,
                       void *context) {
    size_t at = 0;
    if (l->phase == LINK_AWAITS_GREETING && size >= GREETING_SIZE) {
        at = GREETING_SIZE;
        l->phase = LINK_AWAITS_WELCOME;
    }
    /* No frame of CURVE is shorter than a long frame's start. */
    while (l->phase != LINK_AWAITS_GREETING && size - at >= 9) {
        bool is_long = bytes[at] & FLAG_LONG;
        uint64_t length = is_long ? load_be64(bytes + at + 1) : bytes[at + 1];
        size_t body = at + (is_long ? 9 : 2);
        if (length > LINK_MAX_FRAME)
            return false;
        if (body + length > size)
            break;
        if (!take_frame(l, bytes + body, length, reader, context))
            return false;
        at = body + length;
    }
    l->in.size = 0;
    append(&l->in, bytes + at, size - at);
    return true;
}

bool link_read(curve_link *l, link_reader *reader, void *context) {
    uint8_t bytes[2 * LINK_MAX_FRAME];
    size_t kept = l->in.size;
    ssize_t got = recv(l->socket, bytes + kept, sizeof bytes - kept, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    if (kept > 0)
        memcpy(bytes, l->in.bytes, kept);
    /* The server speaks first, so no work is spent on a connection that it has not accepted. */
    return (l->phase != LINK_CONNECTING || send_hello(l)) &&
           take_bytes(l, bytes, kept + (size_t)got, reader, context);
}

bool link_open(curve_link *l, const struct sockaddr_in *to, const dialer_keys *keys, int epoll,
               void *context) {
    *l = (curve_link){.keys = keys, .socket = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)};
    if (l->socket < 0)
        return false;
    l->phase = LINK_CONNECTING;
    setsockopt(l->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct epoll_event wanted = {.events = EPOLLIN, .data.ptr = context};
    return (connect(l->socket, (const struct sockaddr *)to, sizeof *to) == 0 ||
            errno == EINPROGRESS) &&
           epoll_ctl(epoll, EPOLL_CTL_ADD, l->socket, &wanted) == 0;
}

void link_send(curve_link *l, const Wire__Up *message) {
    if (l->phase != LINK_OPEN || l->out.size >= LINK_MAX_UNSENT)
        return;
    uint8_t plain[LINK_MAX_FRAME]; /* the simulator's own messages are all far shorter */
    plain[0] = 0;                  /* the flags */
    size_t size = 1 + wire__up__pack(message, plain + 1);
    send_box(l, 0, "\7MESSAGE", NAME_SIZE, "CurveZMQMESSAGEC", plain, size);
}

void link_flush(curve_link *l) {
    ssize_t sent = l->out.size > 0 ? send(l->socket, l->out.bytes, l->out.size, MSG_NOSIGNAL) : 0;
    if (sent <= 0) /* A failure shows when the socket is read. */
        return;
    l->out.size -= (size_t)sent;
    memmove(l->out.bytes, l->out.bytes + sent, l->out.size);
}

void link_close(curve_link *l) {
    if (l->phase != LINK_CLOSED)
        close(l->socket);
    free(l->in.bytes);
    free(l->out.bytes);
    *l = (curve_link){0};
}
