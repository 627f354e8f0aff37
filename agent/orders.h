/* Leases to and from the Work message. */
#pragma once

#include "pow/lease.h"
#include "proto/work.h"

enum { ORDERS_MOST_LEASES = 8, ORDERS_MOST_CANCELS = 80 };

/* A Work for one worker, and all that it points to. It must not be moved or copied. */
typedef struct {
    Wire__Down message;
    Wire__Work work;
    Wire__Cancel cancels[ORDERS_MOST_CANCELS], *cancel_list[ORDERS_MOST_CANCELS];
    Wire__Header *header_list[ORDERS_MOST_LEASES];
    Wire__Lease *lease_list[ORDERS_MOST_LEASES];
    struct order {
        lease source;
        Wire__Lease lease;
        work_header header;
    } items[ORDERS_MOST_LEASES];
} orders;

void orders_init(orders *o);
void orders_add_cancel(orders *o, uint64_t lease_id, bool abort_now);

/* The two names must outlast the orders. */
void orders_add_lease(orders *o, const lease *work, const char *algorithm_name,
                      const char *device_id);

/* Reads one lease of a Work that passed check_down(). Fails when no solver could search it. */
bool orders_read_lease(const Wire__Work *work, const Wire__Lease *item, lease *out, error *err);
