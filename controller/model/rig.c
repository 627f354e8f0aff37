#include "controller/model/rig.h"

#include <stdlib.h>
#include <string.h>

#include "common/hex.h"

void rig_free(rig *r) {
    for (size_t i = 0; i < MAX_GPUS_OF_A_RIG && r->gpus[i]; i++) {
        gpu_clear(r->gpus[i]);
        free(r->gpus[i]->work);
        free(r->gpus[i]->timesheet);
        free(r->gpus[i]);
    }
    free(r->queue);
    free(r->pending_keys);
    free(r->session);
    free(r);
}

char *rig_key_text(const rig_key key, char text[KEY_TEXT_SIZE]) {
    return hex_encode(key, KEY_TEXT_SIZE / 2, text);
}

gpu *rig_find_gpu(const rig *r, const char *id) {
    for (size_t i = 0; i < r->gpu_count; i++) {
        if (strcmp(r->gpus[i]->id, id) == 0)
            return r->gpus[i];
    }
    return NULL;
}
