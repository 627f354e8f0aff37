#include "pow/blob.h"

#include "pow/hashed.h"

bool blob_size_fits(size_t size) {
    return size >= SHORTEST_BLOB && size <= MAX_BLOB;
}

bool blob_lay_out(const char *layout, const uint8_t *bytes, size_t size, header *out, error *err) {
    if (!blob_size_fits(size))
        return FAIL(err, "the blob has %zu bytes, and must have %d to %d", size, SHORTEST_BLOB,
                    MAX_BLOB);
    return hashed_lay_out(size, BLOB_NONCE_AT, layout, bytes, size, out, err);
}
