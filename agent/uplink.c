#include "agent/uplink.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"

#define FIRST_PAUSE (250 * MILLISECOND)
#define LONGEST_PAUSE (4 * SECOND)
#define LONGEST_REFUSAL (3600 * SECOND)
#define HELLO_INTERVAL (5 * SECOND)
#define LONGEST_GREETING (15 * SECOND) /* ten thousand handshakes take a controller nearly this */
#define LEAST_HEARTBEAT (100 * MILLISECOND)
#define USUAL_HEARTBEAT SECOND
#define LONGEST_HEARTBEAT (60 * SECOND)
#define LONGEST_DELAY (3 * SECOND) /* of a Pulse, so that a standby has the rig within 5 s */
#define COMPLAINT_INTERVAL (60 * SECOND)

enum { MISSED_HEARTBEATS = 3 };

typedef enum { PAUSING, RESOLVING, GREETING, IN_SESSION } uplink_phase;

struct uplink {
    uv_loop_t *loop;
    endpoint where;
    char *name;
    identity *id;
    const Wire__Hello *hello;
    uplink_events events;

    uplink_phase phase;
    uv_getaddrinfo_t lookup;
    bool closed; /* while the lookup still needs this memory */
    dialer *connection;
    papers shown;
    bool credential_refused;
    unsigned failures;
    duration pause;
    instant retry_at, hello_at, advanced_at;
    duration patience; /* until the controller counts as gone, unless it speaks */

    standing announced;
    uint64_t start_number;
    duration heartbeat;

    error complaint;
    instant complained_at;
    uint64_t malformed;
};

char *uplink_name_of(const endpoint *where) {
    return must_format(strchr(where->host, ':') ? "tcp://[%s]:%u" : "tcp://%s:%u", where->host,
                       where->port);
}

uplink *uplink_open(uv_loop_t *loop, const endpoint *where, identity *id, const Wire__Hello *hello,
                    const uplink_events *events) {
    uplink *u = must_alloc(1, sizeof *u);
    *u = (uplink){.loop = loop, .where = *where, .id = id, .hello = hello, .events = *events};
    u->name = uplink_name_of(where);
    u->lookup.data = u;
    u->heartbeat = USUAL_HEARTBEAT;
    return u;
}

static void release(uplink *u) {
    free(u->name);
    free(u);
}

void uplink_close(uplink **u) {
    dialer_close(&(*u)->connection);
    (*u)->closed = true;
    if ((*u)->phase == RESOLVING)
        uv_cancel((uv_req_t *)&(*u)->lookup);
    else
        release(*u);
    *u = NULL;
}

static void set_phase(uplink *u, uplink_phase phase) {
    bool changed = u->phase == IN_SESSION || phase == IN_SESSION;
    u->phase = phase;
    u->announced.in_session = phase == IN_SESSION;
    if (changed)
        u->events.session_changed(u->events.context);
}

/* An outage is logged when its cause changes, and once a minute. */
static void complain(uplink *u, const char *why, instant now) {
    bool repeated =
        strcmp(why, u->complaint.text) == 0 && now - u->complained_at < COMPLAINT_INTERVAL;
    log_write(repeated ? LOG_DEBUG : LOG_WARNING, "%s: %s; trying again", u->name, why);
    if (repeated)
        return;
    error_set(&u->complaint, "%s", why);
    u->complained_at = now;
}

/* The pause is spread, so that a farm's rigs do not all come back at once. */
static void give_up(uplink *u, const char *why, duration least_pause) {
    instant now = clock_now();
    complain(u, why, now);
    dialer_close(&u->connection);
    u->failures++;
    u->pause = MIN(MAX(2 * u->pause, FIRST_PAUSE), LONGEST_PAUSE);
    u->retry_at =
        now + MAX(least_pause, u->pause / 2) + randombytes_uniform((uint32_t)u->pause / 2);
    set_phase(u, PAUSING);
}

static void say_hello(uplink *u) {
    Wire__Hello hello = *u->hello;
    papers *shown = &u->shown;
    if (shown->member.credential_size > 0 && !(u->credential_refused && shown->token.ticket_size))
        hello.credential =
            (ProtobufCBinaryData){shown->member.credential_size, shown->member.credential};
    else
        hello.ticket = (ProtobufCBinaryData){shown->token.ticket_size, shown->token.ticket};
    dialer_send(u->connection, &UP_MESSAGE(HELLO, hello, &hello));
    u->hello_at = clock_now() + HELLO_INTERVAL;
}

static void greet(uplink *u) {
    u->patience = LONGEST_GREETING;
    set_phase(u, GREETING);
    say_hello(u);
}

static void take_welcome(uplink *u, const Wire__Welcome *welcome) {
    error err;
    if (welcome->protocol_version < 1 || welcome->protocol_version > WIRE_VERSION) {
        error_set(&err, "it chose protocol %" PRIu32 ", and this agent speaks 1 to %d",
                  welcome->protocol_version, WIRE_VERSION);
        give_up(u, err.text, 0);
        return;
    }
    if (!identity_keep(u->id, u->shown.keys.farm_key, &welcome->credential, &err))
        log_warning("%s; the rig will need its token again at the next start", err.text);
    u->shown.member = u->id->member;
    u->credential_refused = false;
    u->complaint.text[0] = '\0';
    u->announced =
        (standing){true, welcome->has_work, welcome->partition, welcome->partition_count};
    u->start_number = welcome->start_number;
    u->heartbeat = welcome->heartbeat_ms ? welcome->heartbeat_ms * MILLISECOND : USUAL_HEARTBEAT;
    u->heartbeat = MIN(MAX(u->heartbeat, LEAST_HEARTBEAT), LONGEST_HEARTBEAT);
    log_info("%s: joined \"%s\" as \"%s\", partition %" PRIu32 "/%" PRIu32, u->name,
             welcome->controller, u->hello->name, welcome->partition, welcome->partition_count);
    set_phase(u, IN_SESSION);
}

static void take_refusal(uplink *u, const Wire__Refuse *refuse) {
    error why;
    error_set(&why, "it refused this rig: %s", refuse->text);
    duration least_pause = MIN(refuse->retry_after_ms * MILLISECOND, LONGEST_REFUSAL);
    if (refuse->reason == WIRE__REFUSE__REASON__MALFORMED && u->phase == IN_SESSION) {
        log_warning("%s: it dropped a message of this rig: %s", u->name, refuse->text);
    } else if (refuse->reason != WIRE__REFUSE__REASON__NO_SESSION) {
        u->credential_refused = refuse->reason == WIRE__REFUSE__REASON__BAD_CREDENTIAL;
        give_up(u, why.text, least_pause);
    } else if (u->phase == IN_SESSION) {
        give_up(u, "it has ended the session", least_pause);
    }
}

static void on_message(void *context, const Wire__Down *message) {
    uplink *u = context;
    if (message->body_case == WIRE__DOWN__BODY_WELCOME) {
        u->events.received(u->events.context, message);
        take_welcome(u, message->welcome);
    } else if (message->body_case == WIRE__DOWN__BODY_REFUSE) {
        take_refusal(u, message->refuse);
    } else if (u->phase == IN_SESSION) {
        if (message->body_case == WIRE__DOWN__BODY_PULSE) {
            u->announced.has_work = message->pulse->has_work;
            u->pause = 0; /* Not at the Welcome: a session that ends at once is no success. */
        } else if (message->body_case == WIRE__DOWN__BODY_WORK && message->work->n_leases > 0) {
            u->announced.has_work = true;
        }
        u->events.received(u->events.context, message);
    }
    if (u->phase == IN_SESSION)
        u->patience = MIN(MISSED_HEARTBEATS * u->heartbeat + SECOND, u->heartbeat + LONGEST_DELAY);
}

static void on_malformed(void *context, const char *why) {
    uplink *u = context;
    u->malformed++;
    bool power_of_two = (u->malformed & (u->malformed - 1)) == 0;
    log_write(power_of_two ? LOG_WARNING : LOG_DEBUG,
              "%s: dropped a malformed message (%" PRIu64 " so far): %s", u->name, u->malformed,
              why);
}

static void on_ended(void *context, const char *why) {
    give_up(context, why, 0);
}

/* Each failure moves on to the name's next address, as localhost needs when it is ::1 first. */
static void dial(uplink *u, const struct addrinfo *found) {
    unsigned count = 1;
    for (const struct addrinfo *at = found->ai_next; at; at = at->ai_next)
        count++;
    for (unsigned skip = u->failures % count; skip > 0; skip--)
        found = found->ai_next;
    char address[ENDPOINT_TEXT_SIZE];
    const dialer_events events = {on_message, on_malformed, on_ended, u};
    error err;
    u->connection = dialer_open(u->loop, endpoint_format(found->ai_addr, u->where.port, address),
                                &u->shown.keys, &events, &err);
    if (u->connection)
        greet(u);
    else
        give_up(u, err.text, 0);
}

static void on_resolved(uv_getaddrinfo_t *lookup, int status, struct addrinfo *found) {
    uplink *u = lookup->data;
    if (u->closed) {
        release(u);
    } else if (status == 0 && found) {
        dial(u, found);
    } else {
        error why;
        error_set(&why, "cannot look up the name: %s", uv_strerror(status));
        give_up(u, why.text, 0);
    }
    uv_freeaddrinfo(found);
}

static void begin_attempt(uplink *u) {
    error err;
    if (!identity_get_papers(u->id, &u->shown, &err)) {
        give_up(u, err.text, 0);
        return;
    }
    set_phase(u, RESOLVING);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    int status = uv_getaddrinfo(u->loop, &u->lookup, on_resolved, u->where.host, NULL, &hints);
    if (status != 0)
        give_up(u, uv_strerror(status), 0);
}

void uplink_advance(uplink *u, instant now) {
    /* After a stall of our own, the controller's answers may be waiting unread. */
    u->patience -= MIN(now - u->advanced_at, SECOND / 2);
    u->advanced_at = now;
    if (u->phase == PAUSING && now >= u->retry_at)
        begin_attempt(u);
    else if (u->phase == GREETING && u->patience <= 0)
        give_up(u,
                "no answer: a firewall may be in the way, or that port is not a controller's "
                "\"listen\" port",
                0);
    else if (u->phase == GREETING && now >= u->hello_at)
        say_hello(u);
    else if (u->phase == IN_SESSION && u->patience <= 0)
        give_up(u, "it has gone silent", 0);
}

void uplink_greet_again(uplink *u) {
    if (u->phase == GREETING)
        say_hello(u);
    else if (u->phase == IN_SESSION)
        greet(u);
}

bool uplink_send(uplink *u, const Wire__Up *message) {
    return u->phase == IN_SESSION && dialer_send(u->connection, message);
}

const char *uplink_name(const uplink *u) {
    return u->name;
}

standing uplink_standing(const uplink *u) {
    return u->announced;
}

uint64_t uplink_start_number(const uplink *u) {
    return u->start_number;
}

duration uplink_heartbeat_interval(const uplink *u) {
    return u->heartbeat;
}
