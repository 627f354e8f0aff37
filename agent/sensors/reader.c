/* rookery-agent sensors: reads one card's sensors for as long as the supervisor's socket is open.
 * Each report has the readings, and the energy drawn since the report before. When nothing can be
 * read of a GPU that is awake it gives the reason and ends, since only a new process can use a
 * reloaded driver. */
#include <poll.h>

#include "agent/channel.h"
#include "agent/commands.h"
#include "agent/isolate.h"
#include "agent/sensors/probe.h"
#include "agent/settings.h"
#include "common/memory.h"
#include "common/text.h"

enum { INTERVAL_MS = 1000 };

static bool is_dismissed_while_resting(void) {
    struct pollfd supervisor = {.fd = CHANNEL_WORKER_DESCRIPTOR, .events = POLLIN};
    return poll(&supervisor, 1, INTERVAL_MS) > 0;
}

static bool read_on(probe *p, channel *supervisor) {
    reading earlier = {0};
    for (;;) {
        reading latest;
        error err;
        char reason[WIRE_REASON_SIZE];
        Wire__DeviceReport report = WIRE__DEVICE_REPORT__INIT;
        report.device = (char *)p->pci_address;
        bool fine = probe_read(p, &latest, &err) || latest.sensors.asleep;
        if (!fine)
            report.reason = text_printable(reason, sizeof reason, err.text);
        else if (clock_now() - latest.taken_at < READING_LIFETIME) /* else a call was stuck */
            report.sensors = &latest.sensors;
        report.energy_mj = reading_energy_mj(&earlier, &latest);
        earlier = latest;
        if (!channel_report(supervisor, &report) || !fine || is_dismissed_while_resting())
            return fine;
    }
}

int command_sensors(int argc, char **argv, void *context) {
    (void)context;
    isolate_serve_supervisor("rookery-sensors");
    probe p = {0};
    const option options[] = {{"vendor", "NAME", "nvidia or amd", true, .text = &p.vendor}};
    const command cmd = {
        .name = "rookery-agent sensors",
        .help = "Reads one card's sensors for 'rookery-agent run', which starts it.",
        .options = options,
        .option_count = COUNT_OF(options),
    };
    settings set;
    int status = EXIT_USAGE;
    if (!settings_parse(&set, &cmd, argc, argv, &status))
        return status;
    channel *supervisor = channel_inherit();
    if (!supervisor)
        return options_refuse(&cmd, "only 'rookery-agent run' can start this; 'rookery-agent "
                                    "devices' shows the readings");
    p.pci_address = set.devices;
    bool fine = read_on(&p, supervisor);
    probe_close(&p);
    channel_close(&supervisor);
    return fine ? EXIT_DONE : EXIT_FAILED;
}
