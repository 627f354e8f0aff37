#include "agent/sensors/probe.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "agent/isolate.h"
#include "agent/sensors/hwmon.h"
#include "common/memory.h"

#define LONGEST_SURVEY (10 * SECOND) /* NVML takes seconds to wake a rig's cards */

bool probe_suits(const device *dev, error *err) {
    if (strcmp(dev->vendor, "nvidia") != 0 && strcmp(dev->vendor, "amd") != 0)
        return FAIL(err, "only those of NVIDIA's and AMD's GPUs are read");
    return device_has_address(dev) || FAIL(err, "its OpenCL driver gives no PCI address");
}

bool probe_read(probe *p, reading *out, error *err) {
    *out = (reading){.sensors = WIRE__SENSORS__INIT};
    bool nvidia = strcmp(p->vendor, "nvidia") == 0;
    if (nvidia && !p->library)
        p->library = nvml_open(p->pci_address, err);
    out->taken_at = clock_now();
    if (nvidia)
        return p->library && nvml_read(p->library, out, err);
    return hwmon_read(p->pci_address, out, err);
}

void probe_close(probe *p) {
    nvml_close(&p->library);
}

typedef struct {
    const device *dev;
    probe_result result;
    atomic_bool answered;
} errand;

static void run_errand(void *argument) {
    errand *job = argument;
    probe p = {.pci_address = job->dev->id, .vendor = job->dev->vendor};
    reading taken;
    if (probe_read(&p, &taken, &job->result.lack))
        job->result.sensors = taken.sensors;
    job->answered = true;
    probe_close(&p);
}

static void await_errand(pid_t child, const errand *job, instant deadline, probe_result *out) {
    error how;
    bool ended = false;
    while (!(ended = isolate_ended(child, &how)) && clock_now() < deadline)
        clock_sleep(5 * MILLISECOND);
    if (!ended)
        kill(child, SIGKILL);
    if (job->answered)
        *out = job->result;
    else if (ended)
        error_set(&out->lack, "the process that read them %s", how.text);
    else
        error_set(&out->lack, "the driver does not answer; see dmesg");
}

probe_result *probe_survey(const device_list *list) {
    probe_result *results = must_alloc(list->count, sizeof *results);
    errand *jobs = isolate_shared_memory(list->count * sizeof *jobs);
    pid_t children[MOST_DEVICES] = {0};
    for (size_t i = 0; i < list->count; i++) {
        jobs[i].dev = &list->items[i];
        if (probe_suits(jobs[i].dev, &results[i].lack))
            children[i] = isolate_start(run_errand, &jobs[i], &results[i].lack);
    }
    const instant deadline = clock_now() + LONGEST_SURVEY;
    for (size_t i = 0; i < list->count; i++) {
        if (children[i] > 0)
            await_errand(children[i], &jobs[i], deadline, &results[i]);
    }
    return results;
}
