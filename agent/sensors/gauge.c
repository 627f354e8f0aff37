#include "agent/sensors/gauge.h"

#include <stdlib.h>
#include <string.h>

#include "agent/child.h"
#include "agent/recovery.h"
#include "agent/sensors/probe.h"
#include "common/log.h"
#include "common/memory.h"

#define LONGEST_SILENCE (30 * SECOND)
#define MAX_PAUSE_WHILE_MINING (10 * SECOND)

struct gauge {
    uv_loop_t *loop;
    const settings *set;
    const device *dev;
    bool suited, explained; /* the second: the log says why this reader gives nothing */
    child *reader;
    recovery restarts;
    Wire__DeviceState state;
    instant opened_at, heard_at, fresh_until;
    Wire__Sensors sensors;
    uint64_t energy_mj;
    error complaint;
};

gauge *gauge_open(uv_loop_t *loop, const settings *set, const device *dev, instant now) {
    gauge *g = must_alloc(1, sizeof *g);
    error why;
    *g = (gauge){.loop = loop,
                 .set = set,
                 .dev = dev,
                 .suited = probe_suits(dev, &why),
                 .state = WIRE__DEVICE_STATE__IDLE,
                 .opened_at = now};
    if (!g->suited && dev->kind != DEVICE_CPU)
        log_info("%s (%s): no sensors: %s", dev->id, dev->model, why.text);
    return g;
}

void gauge_close(gauge **g) {
    child_abandon(&(*g)->reader);
    free(*g);
    *g = NULL;
}

/* A cause that lasts is logged once. */
static void complain(gauge *g, const char *why) {
    if (!g->explained && strcmp(why, g->complaint.text) != 0) {
        log_warning("%s (%s): no sensors: %s", g->dev->id, g->dev->model, why);
        error_set(&g->complaint, "%s", why);
    }
    g->explained = true;
    g->fresh_until = 0;
}

static void on_message(void *context, const Wire__Up *message) {
    gauge *g = context;
    if (message->body_case != WIRE__UP__BODY_HEARTBEAT || message->heartbeat->n_devices == 0)
        return;
    const Wire__DeviceReport *report = message->heartbeat->devices[0];
    g->heard_at = clock_now();
    g->energy_mj += report->energy_mj;
    if (*report->reason)
        complain(g, report->reason);
    if (!report->sensors)
        return;
    if (g->complaint.text[0] && report->sensors->known)
        log_info("%s (%s): its sensors can be read again", g->dev->id, g->dev->model);
    g->complaint.text[0] = '\0';
    g->sensors = *report->sensors;
    g->sensors.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&wire__sensors__descriptor);
    g->fresh_until = g->heard_at + READING_LIFETIME;
    recovery_forgive(&g->restarts);
}

static void on_end(void *context, const char *how) {
    gauge *g = context;
    error why;
    error_set(&why, "the process that read them %s", how);
    complain(g, why.text);
    g->reader = NULL;
    recovery_fail(&g->restarts, 0, clock_now());
}

/* A reader that outlives SIGKILL gets no successor, so stuck ones cannot pile up. */
void gauge_advance(gauge *g, Wire__DeviceState state, instant now) {
    if (state != g->state && state != WIRE__DEVICE_STATE__IDLE)
        recovery_forgive(&g->restarts);
    else if (state != WIRE__DEVICE_STATE__IDLE)
        g->restarts.restart_at = MIN(g->restarts.restart_at, now + MAX_PAUSE_WHILE_MINING);
    g->state = state;
    if (g->reader && now - g->heard_at >= LONGEST_SILENCE) {
        complain(g, "the driver does not answer; see dmesg");
        child_kill(g->reader);
        g->heard_at = now;
    }
    if (g->reader || !g->suited || !recovery_is_due(&g->restarts, now))
        return;
    const child_events events = {on_message, on_end, g};
    error err;
    g->explained = false;
    g->heard_at = now;
    g->reader = child_start_reader(g->loop, g->set, g->dev, &events, &err);
    if (!g->reader) {
        complain(g, err.text);
        recovery_fail(&g->restarts, 0, now);
    }
}

Wire__Sensors *gauge_sensors(gauge *g, instant now) {
    return now < g->fresh_until ? &g->sensors : NULL;
}

bool gauge_is_warming_up(const gauge *g, instant now) {
    return g->suited && !g->complaint.text[0] && g->sensors.known == 0 &&
           now - g->opened_at < READING_LIFETIME;
}

uint64_t gauge_energy_mj(const gauge *g) {
    return g->energy_mj;
}
