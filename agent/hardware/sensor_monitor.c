#include "agent/hardware/sensor_monitor.h"

#include <stdlib.h>
#include <string.h>

#include "agent/hardware/sensors.h"
#include "agent/ipc/child.h"
#include "common/back_off.h"
#include "common/log.h"
#include "common/memory.h"

#define MAX_SILENCE (30 * SECOND)
#define FIRST_RETRY SECOND
#define MAX_RETRY (300 * SECOND)
#define MAX_RETRY_WHILE_MINING (10 * SECOND)

struct sensor_monitor {
    uv_loop_t *loop;
    const char *level;
    const device *dev;
    bool supported, explained; /* the second: the log says why this reader gives nothing */
    child *reader;
    back_off restarts;
    Wire__DeviceState state;
    instant opened_at, heard_at, fresh_until;
    Wire__Sensors sensors;
    uint64_t energy_mj;
    error last_failure;
};

sensor_monitor *sensor_monitor_open(uv_loop_t *loop, const char *level, const device *dev,
                                    instant now) {
    sensor_monitor *m = must_alloc(1, sizeof *m);
    error why;
    *m = (sensor_monitor){.loop = loop,
                          .level = level,
                          .dev = dev,
                          .supported = sensors_are_supported(dev, &why),
                          .state = WIRE__DEVICE_STATE__IDLE,
                          .opened_at = now};
    if (!m->supported && dev->kind != DEVICE_CPU)
        log_info("%s (%s): no sensors: %s", dev->id, dev->model, why.text);
    return m;
}

void sensor_monitor_close(sensor_monitor **m) {
    child_close(&(*m)->reader);
    free(*m);
    *m = NULL;
}

/* A cause that lasts is logged once. */
static void log_failure(sensor_monitor *m, const char *why) {
    if (!m->explained && strcmp(why, m->last_failure.text) != 0) {
        log_warning("%s (%s): no sensors: %s", m->dev->id, m->dev->model, why);
        error_set(&m->last_failure, "%s", why);
    }
    m->explained = true;
    m->fresh_until = 0;
}

static void on_message(void *context, const Wire__Up *message) {
    sensor_monitor *m = context;
    if (message->body_case != WIRE__UP__BODY_HEARTBEAT || message->heartbeat->n_devices == 0)
        return;
    const Wire__DeviceReport *report = message->heartbeat->devices[0];
    m->heard_at = clock_now();
    m->energy_mj += report->energy_mj;
    if (*report->reason)
        log_failure(m, report->reason);
    if (!report->sensors)
        return;
    if (m->last_failure.text[0] && report->sensors->known)
        log_info("%s (%s): its sensors can be read again", m->dev->id, m->dev->model);
    m->last_failure.text[0] = '\0';
    m->sensors = *report->sensors;
    m->sensors.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&wire__sensors__descriptor);
    m->fresh_until = m->heard_at + READING_LIFETIME;
    m->restarts = (back_off){0};
}

static void on_end(void *context, const char *how) {
    sensor_monitor *m = context;
    error why;
    error_set(&why, "the process that read them %s", how);
    log_failure(m, why.text);
    m->reader = NULL;
    back_off_fail(&m->restarts, FIRST_RETRY, MAX_RETRY, clock_now());
}

/* A reader that outlives SIGKILL gets no successor, so stuck ones cannot pile up. */
void sensor_monitor_advance(sensor_monitor *m, Wire__DeviceState state, instant now) {
    if (state != m->state && state != WIRE__DEVICE_STATE__IDLE)
        m->restarts = (back_off){0};
    else if (state != WIRE__DEVICE_STATE__IDLE)
        m->restarts.retry_at = MIN(m->restarts.retry_at, now + MAX_RETRY_WHILE_MINING);
    m->state = state;
    if (m->reader && now - m->heard_at >= MAX_SILENCE) {
        log_failure(m, "the driver does not answer; see dmesg");
        child_kill(m->reader);
        m->heard_at = now;
    }
    if (m->reader || !m->supported || now < m->restarts.retry_at)
        return;
    const child_command line = {"sensors",
                                "reader of sensors",
                                m->dev->id,
                                {{"--vendor", m->dev->vendor}, {"--log-level", m->level}}};
    const child_events events = {on_message, on_end, .context = m};
    error err;
    m->explained = false;
    m->heard_at = now;
    m->reader = child_start(m->loop, &line, &events, &err);
    if (!m->reader) {
        log_failure(m, err.text);
        back_off_fail(&m->restarts, FIRST_RETRY, MAX_RETRY, now);
    }
}

Wire__Sensors *sensor_monitor_latest(sensor_monitor *m, instant now) {
    return now < m->fresh_until ? &m->sensors : NULL;
}

bool sensor_monitor_is_warming_up(const sensor_monitor *m, instant now) {
    return m->supported && !m->last_failure.text[0] && m->sensors.known == 0 &&
           now - m->opened_at < READING_LIFETIME;
}

uint64_t sensor_monitor_energy_mj(const sensor_monitor *m) {
    return m->energy_mj;
}
