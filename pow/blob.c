#include "pow/blob.h"

#include "pow/hashed.h"

bool blob_size_fits(size_t size) {
    return size >= MIN_BLOB_SIZE && size <= MAX_BLOB_SIZE;
}

bool blob_lay_out(const char *layout, const uint8_t *bytes, size_t size, header *out, error *err) {
    if (!blob_size_fits(size))
        return FAIL(err, "the blob has %zu bytes, and must have %d to %d", size, MIN_BLOB_SIZE,
                    MAX_BLOB_SIZE);
    return hashed_lay_out(size, BLOB_NONCE_AT, layout, bytes, size, out, err);
}
