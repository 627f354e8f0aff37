#include "agent/rescan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/channel.h"
#include "agent/child.h"
#include "agent/commands.h"
#include "agent/isolate.h"
#include "common/log.h"
#include "common/memory.h"

#define BUS_INTERVAL (2 * SECOND)
#define FIRST_PAUSE SECOND
#define MAX_PAUSE (60 * SECOND)

struct rescan {
    uv_loop_t *loop;
    const settings *set;
    rescan_taker *take;
    void *context;

    bus_list bus;
    instant bus_at, due; /* the second is NEVER while nothing is missing */
    duration pause;

    child *process;
    int answer_file;
    instant deadline;
    bool failing;
};

static void back_off(rescan *r, instant now) {
    r->pause = MIN(MAX(2 * r->pause, FIRST_PAUSE), MAX_PAUSE);
    r->due = now + r->pause;
}

rescan *rescan_open(uv_loop_t *loop, const settings *set, const bus_list *bus, bool lacking,
                    rescan_taker *take, void *context) {
    rescan *r = must_alloc(1, sizeof *r);
    *r = (rescan){.loop = loop, .set = set, .take = take, .context = context, .due = NEVER};
    r->bus = *bus;
    if (lacking)
        back_off(r, clock_now());
    return r;
}

void rescan_close(rescan **r) {
    if (*r && (*r)->process) {
        child_abandon(&(*r)->process);
        close((*r)->answer_file);
    }
    free(*r);
    *r = NULL;
}

static void fail(rescan *r, const char *what, const char *why) {
    log_write(r->failing ? LOG_DEBUG : LOG_WARNING, "cannot list the devices again: %s%s", what,
              why);
    r->failing = true;
    back_off(r, clock_now());
}

static void on_message(void *context, const Wire__Up *message) {
    (void)context, (void)message;
}

static void on_end(void *context, const char *how) {
    rescan *r = context;
    device_list *found = must_alloc(1, sizeof *found);
    bool answered = pread(r->answer_file, found, sizeof *found, 0) == sizeof *found;
    close(r->answer_file);
    r->process = NULL;
    r->failing &= !answered;
    if (!answered)
        fail(r, "an OpenCL driver hung or crashed, and the process ", how);
    else if (r->take(r->context, found))
        back_off(r, clock_now());
    else
        r->due = NEVER;
    free(found);
}

static void start(rescan *r, instant now) {
    r->answer_file = memfd_create("devices", MFD_CLOEXEC);
    if (r->answer_file < 0) {
        fail(r, "memfd_create: ", strerror(errno));
        return;
    }
    const child_events events = {on_message, on_end, r};
    error err;
    r->process = child_start_rescan(r->loop, r->set, r->answer_file, &events, &err);
    r->deadline = now + r->set->discovery_limit;
    if (!r->process) {
        close(r->answer_file);
        fail(r, "", err.text);
    }
}

static void watch_bus(rescan *r, instant now) {
    bus_list *bus = must_alloc(1, sizeof *bus);
    bus_scan(bus);
    r->bus_at = now + BUS_INTERVAL;
    if (!bus_equal(bus, &r->bus)) {
        r->bus = *bus;
        r->pause = 0;
        r->due = now;
    }
    free(bus);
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
    if (now >= r->due)
        start(r, now);
}

/* With another driver, a GPU that was known by its number can come back with an address, or the
 * reverse. It must not get two workers. */
static bool may_be_known(const device_list *known, const device_list *found, const device *dev) {
    for (const device *old = known->items; old < known->items + known->count; old++) {
        if (strcmp(old->id, dev->id) == 0 ||
            (strcmp(old->vendor, dev->vendor) == 0 && !device_find(found, old->id) &&
             device_has_address(old) != device_has_address(dev)))
            return true;
    }
    return false;
}

bool rescan_merge(device_list *known, const device_list *found) {
    const size_t before = known->count;
    for (const device *dev = found->items; dev < found->items + found->count; dev++) {
        if (known->count < MOST_DEVICES && !may_be_known(known, found, dev))
            known->items[known->count++] = *dev;
    }
    bool changed = known->count > before;
    missing_device *missing = must_alloc(MOST_DEVICES, sizeof *missing);
    size_t count = 0;
    for (size_t i = 0; i < found->missing_count && known->count + count < MOST_DEVICES; i++) {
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

/* The answer is a device_list as it is in memory, since both ends are the same program. */
int command_rescan(int argc, char **argv, void *context) {
    (void)context;
    isolate_serve_supervisor("rookery-rescan");
    const command cmd = {
        .name = "rookery-agent rescan",
        .help = "Lists the devices again for 'rookery-agent run', which starts it.",
    };
    settings set;
    int status = EXIT_USAGE;
    if (!settings_parse(&set, &cmd, argc, argv, &status))
        return status;
    channel *supervisor = channel_inherit();
    if (!supervisor)
        return options_refuse(&cmd, "only 'rookery-agent run' can start this; 'rookery-agent "
                                    "devices' lists them");
    channel_close(&supervisor);
    device_list found = {0};
    device_discover(set.devices, &found, &(error){0});
    for (size_t i = 0; i < found.count; i++)
        found.items[i].handle = NULL;
    bool written = write(CHILD_ANSWER_DESCRIPTOR, &found, sizeof found) == sizeof found;
    _exit(written ? EXIT_DONE : EXIT_FAILED); /* A driver's exit handlers may hang. */
}
