#include "proto/packer.h"

#include <endian.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

/* A job for some 20,000 rigs of eight GPUs. Only the part that is used takes memory. */
enum { ROOM = 16 << 20 };

/* No field takes more beside its own bytes, and no part of a Work has more fields. */
enum { LONGEST_FIELD = 12, LONGEST_PART = 8 * LONGEST_FIELD };

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2 };

struct packer {
    atomic_size_t open_frames;
    size_t used;
    uint8_t bytes[ROOM];
};

packer *packer_open(void) {
    return must_alloc(1, sizeof(packer));
}

void packer_close(packer *p) {
    free(p);
}

/* Fields are written from the last to the first, each before `at`, so that a part's size is known
 * when its turn comes. Each function returns the new start. A zero is left out, as in proto3. */

static uint8_t *put_head(uint8_t *at, unsigned field, unsigned type, uint64_t value) {
    at -= 1 + (unsigned)(63 - __builtin_clzll(value | 1)) / 7;
    uint8_t *next = at;
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)value | 0x80;
    *next = (uint8_t)value;
    *--at = (uint8_t)(field << 3 | type);
    return at;
}

static uint8_t *put_number(uint8_t *at, unsigned field, uint64_t value) {
    return value ? put_head(at, field, VARINT, value) : at;
}

static uint8_t *put_fixed(uint8_t *at, unsigned field, uint64_t value) {
    if (value == 0)
        return at;
    value = htole64(value);
    at = memcpy(at - sizeof value, &value, sizeof value);
    *--at = (uint8_t)(field << 3 | FIXED64);
    return at;
}

static uint8_t *put_bytes(uint8_t *at, unsigned field, const void *bytes, size_t size) {
    return size ? put_head(memcpy(at - size, bytes, size), field, DELIMITED, size) : at;
}

static uint8_t *put_part(uint8_t *at, unsigned field, const uint8_t *end) {
    return put_head(at, field, DELIMITED, (uint64_t)(end - at));
}

static uint8_t *put_lease(uint8_t *at, const Wire__Lease *item) {
    at = put_number(at, 7, item->lifetime_ms);
    at = put_bytes(at, 6, item->target.data, item->target.len);
    at = put_fixed(at, 5, item->last);
    at = put_fixed(at, 4, item->first);
    at = put_number(at, 3, item->header);
    at = put_bytes(at, 2, item->device, strlen(item->device));
    return put_number(at, 1, item->id);
}

static uint8_t *put_field(uint8_t *at, const Wire__Field *part) {
    at = put_number(at, 3, part->big_endian != 0);
    at = put_number(at, 2, part->width);
    return put_number(at, 1, part->offset);
}

static uint8_t *put_header(uint8_t *at, const Wire__Header *hdr) {
    for (size_t i = hdr->n_counter; i-- > 0;)
        at = put_part(put_field(at, hdr->counter[i]), 3, at);
    at = put_bytes(at, 2, hdr->content.data, hdr->content.len);
    return put_bytes(at, 1, hdr->algorithm, strlen(hdr->algorithm));
}

static uint8_t *put_cancel(uint8_t *at, const Wire__Cancel *cancel) {
    return put_number(put_number(at, 2, cancel->abort_now != 0), 1, cancel->lease);
}

static uint8_t *put_work(uint8_t *at, const Wire__Work *work) {
    for (size_t i = work->n_leases; i-- > 0;)
        at = put_part(put_lease(at, work->leases[i]), 3, at);
    for (size_t i = work->n_headers; i-- > 0;)
        at = put_part(put_header(at, work->headers[i]), 2, at);
    for (size_t i = work->n_cancels; i-- > 0;)
        at = put_part(put_cancel(at, work->cancels[i]), 1, at);
    return at;
}

static size_t most_bytes(const Wire__Work *work) {
    size_t size = LONGEST_PART * (1 + work->n_cancels + work->n_headers + work->n_leases);
    for (size_t i = 0; i < work->n_headers; i++) {
        const Wire__Header *hdr = work->headers[i];
        size += strlen(hdr->algorithm) + hdr->content.len + LONGEST_PART * hdr->n_counter;
    }
    for (size_t i = 0; i < work->n_leases; i++)
        size += strlen(work->leases[i]->device) + work->leases[i]->target.len;
    return size;
}

static void on_frame_closed(void *bytes, void *context) {
    (void)bytes;
    atomic_fetch_sub(&((packer *)context)->open_frames, 1);
}

bool packer_pack(packer *p, const Wire__Work *work, zmq_msg_t *frame) {
    if (atomic_load(&p->open_frames) == 0)
        p->used = 0;
    if (most_bytes(work) > ROOM - p->used)
        return false;
    uint8_t *end = p->bytes + (ROOM - p->used);
    uint8_t *start = put_part(put_work(end, work), WIRE__DOWN__BODY_WORK, end);
    const size_t size = (size_t)(end - start);
    if (zmq_msg_init_data(frame, start, size, on_frame_closed, p) != 0)
        return false;
    atomic_fetch_add(&p->open_frames, 1);
    p->used += size;
    return true;
}
