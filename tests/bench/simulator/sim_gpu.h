/* A simulated GPU. It is honest and very slow: it hashes every nonce of its leases, at the rate
 * that it claims. So the controller sizes its leases and targets as it would a real GPU's. */
#pragma once

#include "common/clock.h"
#include "pow/algorithm.h"
#include "pow/lease.h"
#include "proto/message.h"

enum { SIM_GPU_MAX_LEASES = 4 };

typedef struct {
    lease range; /* `first` is the next nonce to hash */
    const algorithm *algorithm;
    instant expires;
} sim_gpu_lease;

/* Starts zeroed, but for its id and rate. */
typedef struct {
    instant hash_at;
    size_t lease_count;
    bool asked; /* for a lease, since it last got one or the rig's last heartbeat */
    sim_gpu_lease *leases[SIM_GPU_MAX_LEASES];
    uint64_t newest_lease, finished;
    double rate;
    const algorithm *algorithm; /* of its last lease */
    char id[WIRE_DEVICE_ID_SIZE];
} sim_gpu;

/* What a Wire__DeviceReport points to. */
typedef struct {
    Wire__DeviceReport report;
    Wire__WorkTotal work, *work_list[1];
    Wire__StateTotal states[2], *state_list[2];
    Wire__Sensors sensors;
} sim_gpu_report;

/* False for a lease that it cannot hold or search. */
bool sim_gpu_add_lease(sim_gpu *c, const Wire__Work *work, const Wire__Lease *item, instant now);

void sim_gpu_cancel_lease(sim_gpu *c, uint64_t id);
void sim_gpu_drop_leases(sim_gpu *c);

/* Hashes what is due by now. Returns true at each solution, with all but its numbers filled in. */
bool sim_gpu_search(sim_gpu *c, instant now, Wire__Solution *found);

/* As much as an agent tells of a real GPU. */
Wire__DeviceReport *sim_gpu_describe(const sim_gpu *c, duration uptime, sim_gpu_report *out);
