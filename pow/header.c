#include "pow/header.h"

#include "common/memory.h"

static unsigned field_end(const field *f) {
    return (unsigned)f->offset + f->width;
}

/* Where the field keeps its byte of the given significance. */
static unsigned field_position(const field *f, unsigned byte) {
    return f->big_endian ? field_end(f) - 1 - byte : f->offset + byte;
}

bool header_is_sound(const header *hdr) {
    const field *low = &hdr->nonce[0];
    const field *high = &hdr->nonce[1];
    bool apart =
        high->width == 0 || field_end(low) <= high->offset || field_end(high) <= low->offset;
    return hdr->size <= HEADER_CAPACITY && low->width > 0 && header_nonce_bits(hdr) <= 64 &&
           field_end(low) <= hdr->size && field_end(high) <= hdr->size && apart;
}

unsigned header_nonce_bits(const header *hdr) {
    return 8U * (hdr->nonce[0].width + hdr->nonce[1].width);
}

uint64_t header_last_nonce(const header *hdr) {
    return UINT64_MAX >> (64 - header_nonce_bits(hdr));
}

void header_widen_nonce(header *hdr) {
    const field *low = &hdr->nonce[0];
    uint8_t width = (uint8_t)(sizeof(uint64_t) - low->width);
    bool fits_after = field_end(low) + width <= hdr->size;
    unsigned offset = fits_after ? field_end(low) : (unsigned)low->offset - width;
    if (width > 0)
        hdr->nonce[1] = (field){.offset = (uint16_t)offset, .width = width};
}

void header_set_nonce(header *hdr, uint64_t nonce) {
    for (size_t i = 0; i < COUNT_OF(hdr->nonce); i++) {
        for (unsigned byte = 0; byte < hdr->nonce[i].width; byte++) {
            hdr->bytes[field_position(&hdr->nonce[i], byte)] = (uint8_t)nonce;
            nonce >>= 8;
        }
    }
}

uint64_t header_get_nonce(const header *hdr) {
    uint64_t nonce = 0;
    for (size_t i = COUNT_OF(hdr->nonce); i-- > 0;) {
        for (unsigned byte = hdr->nonce[i].width; byte-- > 0;)
            nonce = nonce << 8 | hdr->bytes[field_position(&hdr->nonce[i], byte)];
    }
    return nonce;
}
