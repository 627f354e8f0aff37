/* Leases to and from the Work message. */
#pragma once

#include "pow/lease.h"
#include "proto/work.h"

enum { LEASE_MESSAGE_MAX_LEASES = 8, LEASE_MESSAGE_MAX_CANCELS = 80 };

/* A Work for one worker, and all that it points to. It must not be moved or copied. */
typedef struct {
    Wire__Down message;
    Wire__Work work;
    Wire__Cancel cancels[LEASE_MESSAGE_MAX_CANCELS], *cancel_list[LEASE_MESSAGE_MAX_CANCELS];
    Wire__Header *header_list[LEASE_MESSAGE_MAX_LEASES];
    Wire__Lease *lease_list[LEASE_MESSAGE_MAX_LEASES];
    struct lease_item {
        lease source;
        Wire__Lease lease;
        work_header header;
    } items[LEASE_MESSAGE_MAX_LEASES];
} lease_message;

void lease_message_init(lease_message *m);
void lease_message_add_cancel(lease_message *m, uint64_t lease_id, bool abort_now);

/* The two names must outlast the message. */
void lease_message_add_lease(lease_message *m, const lease *work, const char *algorithm_name,
                             const char *device_id);

/* Reads one lease of a Work that passed check_down(). Fails when no solver could search it. */
bool lease_from_wire(const Wire__Work *work, const Wire__Lease *item, lease *out, error *err);
