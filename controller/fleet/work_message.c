#include "controller/fleet/work_message.h"

#include <inttypes.h>

#include "common/hex.h"
#include "common/log.h"
#include "common/memory.h"

_Static_assert(WIRE_MOST_DEVICES *MOST_GRANTS <= WIRE_MOST_CANCELS, "a rig's cancellations fit");

typedef struct {
    const job *job;
    uint64_t roll;
    header bytes;
    Wire__Header wire;
    Wire__Field fields[2], *field_list[2];
} header_slot;

struct work_message {
    Wire__Down down;
    Wire__Work work;
    Wire__Cancel cancels[WIRE_MOST_CANCELS], *cancel_list[WIRE_MOST_CANCELS];
    Wire__Lease leases[WIRE_MOST_DEVICES], *lease_list[WIRE_MOST_DEVICES];
    header_slot headers[WIRE_MOST_DEVICES];
    Wire__Header *header_list[WIRE_MOST_DEVICES];
};

work_message *work_message_new(void) {
    work_message *m = must_alloc(1, sizeof *m);
    wire__down__init(&m->down);
    wire__work__init(&m->work);
    m->down.body_case = WIRE__DOWN__BODY_WORK;
    m->down.work = &m->work;
    m->work.cancels = m->cancel_list;
    m->work.leases = m->lease_list;
    m->work.headers = m->header_list;
    return m;
}

void work_message_reset(work_message *m) {
    m->work.n_cancels = m->work.n_leases = m->work.n_headers = 0;
}

static void fill_header(header_slot *slot, const grant *given) {
    slot->job = given->job;
    slot->roll = given->roll;
    job_header(given->job, given->roll, &slot->bytes);
    wire__header__init(&slot->wire);
    slot->wire.algorithm = (char *)given->job->algorithm->name;
    slot->wire.content = (ProtobufCBinaryData){slot->bytes.size, slot->bytes.bytes};
    slot->wire.counter = slot->field_list;
    for (size_t i = 0; i < COUNT_OF(slot->fields) && slot->bytes.counter[i].width > 0; i++) {
        const field *part = &slot->bytes.counter[i];
        wire__field__init(&slot->fields[i]);
        slot->fields[i].offset = part->offset;
        slot->fields[i].width = part->width;
        slot->fields[i].big_endian = part->big_endian;
        slot->field_list[slot->wire.n_counter++] = &slot->fields[i];
    }
}

static uint32_t header_index(work_message *m, const grant *given) {
    uint32_t at = 0;
    for (; at < m->work.n_headers; at++) {
        if (m->headers[at].job == given->job && m->headers[at].roll == given->roll)
            return at;
    }
    fill_header(&m->headers[at], given);
    m->header_list[m->work.n_headers++] = &m->headers[at].wire;
    return at;
}

static void log_lease(const rig *r, const gpu *g, const grant *given, const header *hdr) {
    uint8_t digest[32];
    char text[2 * sizeof digest + 1];
    header_digest(hdr, digest);
    log_debug("lease %" PRIu64 " rig=%s device=%s pool=%s header=%s first=%" PRIu64
              " last=%" PRIu64,
              given->id, r->record.name, g->id, given->job->pool,
              hex_encode(digest, sizeof digest, text), given->first, given->last);
}

void work_message_add(work_message *m, const rig *r, gpu *g, const orders *given) {
    for (size_t i = 0; i < given->cancel_count; i++) {
        Wire__Cancel *cancel = &m->cancels[m->work.n_cancels];
        m->cancel_list[m->work.n_cancels++] = cancel;
        wire__cancel__init(cancel);
        cancel->lease = given->cancels[i].lease;
        cancel->abort_now = given->cancels[i].abort_now;
    }
    const grant *source = given->lease;
    if (!source)
        return;
    Wire__Lease *out = &m->leases[m->work.n_leases];
    m->lease_list[m->work.n_leases++] = out;
    wire__lease__init(out);
    out->id = source->id;
    out->device = g->id;
    out->header = header_index(m, source);
    out->first = source->first;
    out->last = source->last;
    out->target = (ProtobufCBinaryData){WIRE_TARGET_SIZE, (uint8_t *)source->target.bytes};
    out->lifetime_ms = (uint32_t)((source->expires_at - source->issued_at) / MILLISECOND);
    if (log_enabled(LOG_DEBUG))
        log_lease(r, g, source, &m->headers[out->header].bytes);
}

const Wire__Down *work_message_get(work_message *m) {
    return m->work.n_cancels + m->work.n_leases > 0 ? &m->down : NULL;
}
