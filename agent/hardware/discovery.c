#include "agent/hardware/discovery.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "agent/ipc/child.h"
#include "agent/ipc/isolate.h"
#include "common/back_off.h"
#include "common/log.h"
#include "common/memory.h"

#define BUS_INTERVAL (2 * SECOND)
#define FIRST_RETRY SECOND
#define MAX_RETRY (60 * SECOND)

typedef struct {
    const char *devices;
    device_table list;
    error err;
    bool found;
    atomic_bool answered;
} discovery_job;

static void discover(void *argument) {
    discovery_job *job = argument;
    job->found = device_discover(job->devices, &job->list, &job->err);
    for (size_t i = 0; i < job->list.count; i++)
        job->list.items[i].handle = NULL;
    job->answered = true;
}

bool discovery_run(const char *devices, duration limit, device_table *list, error *err) {
    discovery_job *job = isolate_shared_memory(sizeof *job);
    job->devices = devices;
    *list = (device_table){0};
    pid_t process = isolate_start(discover, job, err);
    if (process < 0)
        return false;
    error how;
    if (!isolate_wait(process, clock_now() + limit, &how))
        return FAIL(err,
                    "an OpenCL driver did not list its GPUs within %g s; a GPU may have hung, "
                    "so look at dmesg, or raise --discovery-seconds",
                    (double)limit / SECOND);
    if (!job->answered)
        return FAIL(err, "an OpenCL driver crashed while listing its GPUs: the process %s",
                    how.text);
    *list = job->list;
    *err = job->err;
    return job->found;
}

/* With another driver, a GPU that was known by its number can come back with an address, or the
 * reverse. It must not get two workers. */
static bool may_be_known(const device_table *known, const device_table *found, const device *dev) {
    for (const device *old = known->items; old < known->items + known->count; old++) {
        if (strcmp(old->id, dev->id) == 0 ||
            (strcmp(old->vendor, dev->vendor) == 0 && !device_find(found, old->id) &&
             device_has_address(old) != device_has_address(dev)))
            return true;
    }
    return false;
}

bool discovery_merge(device_table *known, const device_table *found) {
    const size_t before = known->count;
    for (const device *dev = found->items; dev < found->items + found->count; dev++) {
        if (known->count < MAX_DEVICES && !may_be_known(known, found, dev))
            known->items[known->count++] = *dev;
    }
    bool changed = known->count > before;
    missing_device *missing = must_alloc(MAX_DEVICES, sizeof *missing);
    size_t count = 0;
    for (size_t i = 0; i < found->missing_count && known->count + count < MAX_DEVICES; i++) {
        const missing_device *dev = &found->missing[i];
        if (device_find(known, dev->id))
            continue;
        const missing_device *old = device_find_missing(known, dev->id);
        if (!old || strcmp(old->reason, dev->reason) != 0) {
            log_warning("%s (%s) is missing: %s", dev->id, dev->model, dev->reason);
            changed = true;
        }
        missing[count++] = *dev;
    }
    changed |= count != known->missing_count;
    memcpy(known->missing, missing, count * sizeof *missing);
    known->missing_count = count;
    free(missing);
    return changed;
}

struct rescan {
    uv_loop_t *loop;
    rescan_options options;
    bus_list bus;
    instant bus_at;
    back_off retry; /* at NEVER while nothing is missing */
    child *process;
    instant deadline;
    bool answered, failing;
};

static void schedule_next(rescan *r, bool any_missing) {
    if (any_missing)
        back_off_fail(&r->retry, FIRST_RETRY, MAX_RETRY, clock_now());
    else
        r->retry.retry_at = NEVER;
}

rescan *rescan_open(uv_loop_t *loop, const rescan_options *options, const bus_list *bus,
                    bool any_missing) {
    rescan *r = must_alloc(1, sizeof *r);
    *r = (rescan){.loop = loop, .options = *options, .bus = *bus};
    schedule_next(r, any_missing);
    return r;
}

void rescan_close(rescan **r) {
    if (*r)
        child_close(&(*r)->process);
    free(*r);
    *r = NULL;
}

static void fail(rescan *r, const char *what, const char *why) {
    log_write(r->failing ? LOG_DEBUG : LOG_WARNING, "cannot list the GPUs again: %s%s", what, why);
    r->failing = true;
    schedule_next(r, true);
}

/* The answer is a device_table as it is in memory, since both ends are the same program. */
bool rescan_serve(ipc_socket *supervisor, const char *devices) {
    discovery_job job = {.devices = devices};
    discover(&job);
    return ipc_send_bytes(supervisor, &job.list, sizeof job.list, true);
}

static void on_answer(void *context, const uint8_t *bytes, size_t size) {
    rescan *r = context;
    device_table found;
    if (size != sizeof found)
        return;
    memcpy(&found, bytes, size);
    r->answered = true;
    r->failing = false;
    schedule_next(r, r->options.listed(r->options.context, &found));
}

static void on_end(void *context, const char *how) {
    rescan *r = context;
    r->process = NULL;
    if (!r->answered)
        fail(r, "an OpenCL driver hung or crashed, and the process ", how);
}

static void start(rescan *r, instant now) {
    const child_command line = {
        "rescan", "rescan", r->options.devices, {{"--log-level", r->options.log_level}}};
    const child_events events = {.received_bytes = on_answer, .ended = on_end, .context = r};
    error err;
    r->answered = false;
    r->deadline = now + r->options.limit;
    r->process = child_start(r->loop, &line, &events, &err);
    if (!r->process)
        fail(r, "", err.text);
}

static void watch_bus(rescan *r, instant now) {
    bus_list bus;
    bus_scan(&bus);
    r->bus_at = now + BUS_INTERVAL;
    if (!bus_equal(&bus, &r->bus))
        r->retry = (back_off){0};
    r->bus = bus;
}

/* A process that outlives SIGKILL gets no successor, so stuck ones cannot pile up. */
void rescan_advance(rescan *r, instant now) {
    if (r->process) {
        if (now >= r->deadline)
            child_kill(r->process);
        return;
    }
    if (now >= r->bus_at)
        watch_bus(r, now);
    if (now >= r->retry.retry_at)
        start(r, now);
}
