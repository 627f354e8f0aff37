#include "agent/orders.h"

#include <assert.h>
#include <string.h>

#include "common/memory.h"

static_assert((int)WIRE_LONGEST_HEADER == (int)HEADER_CAPACITY, "a checked header fits");

void orders_init(orders *o) {
    wire__down__init(&o->message);
    wire__work__init(&o->work);
    o->message.body_case = WIRE__DOWN__BODY_WORK;
    o->message.work = &o->work;
    o->work.cancels = o->cancel_list;
    o->work.headers = o->header_list;
    o->work.leases = o->lease_list;
}

void orders_add_cancel(orders *o, uint64_t lease_id, bool abort_now) {
    assert(o->work.n_cancels < ORDERS_MOST_CANCELS);
    Wire__Cancel *cancel = &o->cancels[o->work.n_cancels];
    wire__cancel__init(cancel);
    cancel->lease = lease_id;
    cancel->abort_now = abort_now;
    o->cancel_list[o->work.n_cancels++] = cancel;
}

static void write_header(struct order *item, const char *algorithm_name) {
    header *source = &item->source.header;
    wire__header__init(&item->header);
    item->header.algorithm = (char *)algorithm_name;
    item->header.content = (ProtobufCBinaryData){source->size, source->bytes};
    item->header.counter = item->field_list;
    for (size_t i = 0; i < COUNT_OF(source->counter) && source->counter[i].width > 0; i++) {
        wire__field__init(&item->fields[i]);
        item->fields[i].offset = source->counter[i].offset;
        item->fields[i].width = source->counter[i].width;
        item->fields[i].big_endian = source->counter[i].big_endian;
        item->field_list[item->header.n_counter++] = &item->fields[i];
    }
}

void orders_add_lease(orders *o, const lease *work, const char *algorithm_name,
                      const char *device_id) {
    assert(o->work.n_leases < ORDERS_MOST_LEASES);
    struct order *item = &o->items[o->work.n_leases];
    item->source = *work;
    write_header(item, algorithm_name);
    wire__lease__init(&item->lease);
    item->lease.id = work->id;
    item->lease.device = (char *)device_id;
    item->lease.header = (uint32_t)o->work.n_headers;
    item->lease.first = work->first;
    item->lease.last = work->last;
    item->lease.target = (ProtobufCBinaryData){WIRE_TARGET_SIZE, item->source.target.bytes};
    item->lease.lifetime_ms = UINT32_MAX; /* The supervisor keeps the time, and cancels. */
    o->header_list[o->work.n_headers++] = &item->header;
    o->lease_list[o->work.n_leases++] = &item->lease;
}

bool orders_read_lease(const Wire__Work *work, const Wire__Lease *item, lease *out, error *err) {
    const Wire__Header *source = work->headers[item->header];
    *out = (lease){.id = item->id, .first = item->first, .last = item->last};
    memcpy(out->target.bytes, item->target.data, WIRE_TARGET_SIZE);
    memcpy(out->header.bytes, source->content.data, source->content.len);
    out->header.size = (uint16_t)source->content.len;
    for (size_t i = 0; i < source->n_counter; i++) {
        const Wire__Field *part = source->counter[i];
        out->header.counter[i] =
            (field){(uint16_t)part->offset, (uint8_t)part->width, part->big_endian};
    }
    if (!header_is_sound(&out->header))
        return FAIL(err, "its counter's fields overlap, or have more than 8 bytes");
    return out->last <= header_last_counter(&out->header) ||
           FAIL(err, "its range runs past the end of its counter");
}
