#include "agent/shortage.h"

bool shortage_note(shortage *s, uint64_t lacked_bytes, instant now) {
    bool repeated = s->bytes > 0;
    *s = (shortage){lacked_bytes, repeated ? now + SHORTAGE_TIME : 0};
    return repeated;
}

void shortage_note_success(shortage *s, uint64_t bytes) {
    if (bytes >= s->bytes)
        *s = (shortage){0};
}

uint64_t shortage_bytes(const shortage *s, instant now) {
    return now < s->until ? s->bytes : 0;
}
