/* Dialling resolves a name, reads the certificate store and shakes hands, all of which block, so
 * each attempt has a thread. It then hands its libcurl handle to the loop, which polls the socket.
 */
#include "controller/upstream/tcp.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "controller/upstream/curl_options.h"

enum { READ_SIZE = 16 * 1024, READS_PER_TURN = 4 };

typedef struct {
    connection *caller; /* NULL once it has hung up */
    CURL *curl;
    url_scheme scheme;
    request_watch watch;

    uv_thread_t dialler;
    bool has_dialler;
    CURLcode dial_result;
    uv_async_t dialled;

    uv_poll_t poll;
    bool polling;
    unsigned open_handles;

    char *unsent; /* never moved: OpenSSL fails a write that is tried again from elsewhere */
    size_t unsent_size;
} tcp_channel;

static void on_closed(uv_handle_t *handle) {
    tcp_channel *s = handle->data;
    if (--s->open_handles > 0)
        return;
    curl_easy_cleanup(s->curl);
    free(s->unsent);
    free(s);
}

static void lose(tcp_channel *s, const char *doing, CURLcode code) {
    error reason;
    request_explain(&s->watch, s->scheme, doing, code, &reason);
    connection_lost(s->caller, reason.text, clock_now());
}

/* Returns whether it stopped with bytes still to read, which TLS may hold where poll() cannot see.
 */
static bool receive(tcp_channel *s) {
    for (int turn = 0; turn < READS_PER_TURN && s->caller; turn++) {
        char bytes[READ_SIZE];
        size_t size = 0;
        CURLcode code = curl_easy_recv(s->curl, bytes, sizeof bytes, &size);
        if (code == CURLE_AGAIN)
            return false;
        if (code != CURLE_OK)
            lose(s, "the connection broke", code);
        else if (size == 0)
            connection_lost(s->caller, "it closed the connection", clock_now());
        else
            connection_received(s->caller, bytes, size, clock_now());
    }
    return true;
}

static void transmit(tcp_channel *s) {
    size_t size = 0;
    CURLcode code = curl_easy_send(s->curl, s->unsent, s->unsent_size, &size);
    if (code == CURLE_OK) {
        s->unsent_size -= size;
        memmove(s->unsent, s->unsent + size, s->unsent_size);
    } else if (code != CURLE_AGAIN) {
        lose(s, "the connection broke", code);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    (void)events;
    tcp_channel *s = poll->data;
    bool more = receive(s);
    if (s->caller && status < 0)
        connection_lost(s->caller, "the connection broke", clock_now());
    if (s->caller && s->unsent_size > 0)
        transmit(s);
    /* Asking whether it is writable also brings the next turn of reading at once. */
    if (s->caller)
        uv_poll_start(poll, UV_READABLE | (more || s->unsent_size > 0 ? UV_WRITABLE : 0), on_ready);
}

/* So that a host that vanishes is left in time, even where the dialect has no probe. By default,
 * Linux waits for ten minutes or more. */
static void shorten_time_outs(int socket) {
    static const int options[][2] = {
        {TCP_KEEPIDLE, 15}, {TCP_KEEPINTVL, 5}, {TCP_USER_TIMEOUT, 40 * 1000}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        setsockopt(socket, IPPROTO_TCP, options[i][0], &options[i][1], sizeof options[i][1]);
}

static bool start_polling(tcp_channel *s) {
    curl_socket_t socket = CURL_SOCKET_BAD;
    if (curl_easy_getinfo(s->curl, CURLINFO_ACTIVESOCKET, &socket) != CURLE_OK ||
        uv_poll_init_socket(s->dialled.loop, &s->poll, socket) != 0)
        return false;
    shorten_time_outs(socket);
    s->poll.data = s;
    s->polling = true;
    /* Not zeroed, so that only the pages that are used take memory. */
    s->unsent = must_resize(NULL, MAX_UNSENT_BYTES, 1);
    s->open_handles++;
    uv_poll_start(&s->poll, UV_READABLE | UV_WRITABLE, on_ready);
    return true;
}

static void on_dialled(uv_async_t *async) {
    tcp_channel *s = async->data;
    if (s->has_dialler)
        uv_thread_join(&s->dialler);
    uv_close((uv_handle_t *)async, on_closed);
    if (!s->caller)
        return;
    if (s->dial_result != CURLE_OK)
        lose(s, "cannot connect", s->dial_result);
    else if (!start_polling(s))
        connection_lost(s->caller, "it closed the connection", clock_now());
    else
        connection_opened(s->caller, clock_now());
}

static void run_dialler(void *argument) {
    tcp_channel *s = argument;
    s->dial_result = curl_easy_perform(s->curl);
    uv_async_send(&s->dialled);
}

static void *dial(void *context, const pool_config *pool, connection *caller) {
    tcp_channel *s = must_alloc(1, sizeof *s);
    s->caller = caller;
    s->scheme = pool->url.scheme;
    s->open_handles = 1;
    s->dialled.data = s;
    uv_async_init(context, &s->dialled, on_dialled);
    s->dial_result = CURLE_OUT_OF_MEMORY;
    s->curl = curl_easy_init();
    if (s->curl) {
        request_prepare(s->curl, pool);
        request_watch_over(s->curl, &s->watch);
        curl_easy_setopt(s->curl, CURLOPT_CONNECT_ONLY, 1L);
        s->has_dialler = uv_thread_create(&s->dialler, run_dialler, s) == 0;
    }
    if (!s->has_dialler)
        uv_async_send(&s->dialled);
    return s;
}

/* The line leaves on the loop's next turn, together with the others of this one. */
static bool send_line(void *channel, const char *line) {
    tcp_channel *s = channel;
    size_t size = strlen(line) + 1;
    if (size > MAX_UNSENT_BYTES - s->unsent_size)
        return false;
    memcpy(s->unsent + s->unsent_size, line, size);
    s->unsent_size += size;
    s->unsent[s->unsent_size - 1] = '\n';
    uv_poll_start(&s->poll, UV_READABLE | UV_WRITABLE, on_ready);
    return true;
}

static void hang_up(void *channel) {
    tcp_channel *s = channel;
    s->caller = NULL;
    atomic_store(&s->watch.abandoned, true);
    if (s->polling)
        uv_close((uv_handle_t *)&s->poll, on_closed);
}

transport tcp_transport(uv_loop_t *loop) {
    return (transport){.dial = dial, .send_line = send_line, .hang_up = hang_up, .context = loop};
}
