#include "controller/reports/view.h"

#include <assert.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"
#include "controller/reports/listing.h"

const view *view_find(const char *name) {
    static const view views[] = {
        {"farm", 0, {NULL}},
        {"rig", GROUP_RIG, {"rig"}},
        {"gpu", GROUP_RIG | GROUP_DEVICE, {"rig", "gpu"}},
        {"owner", GROUP_OWNER, {"owner"}},
        {"pool", GROUP_POOL, {"pool"}},
    };
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (strcasecmp(name, views[i].name) == 0)
            return &views[i];
    }
    return NULL;
}

void layout_add(layout *columns, const char *name, char alignment) {
    size_t count = strlen(columns->alignment);
    assert(count < MAX_COLUMNS);
    columns->names[count] = name;
    columns->alignment[count] = alignment;
}

layout view_layout(const view *v) {
    layout columns = {0};
    for (size_t i = 0; i < MAX_GROUP_COLUMNS && v->columns[i]; i++)
        layout_add(&columns, v->columns[i], 'l');
    return columns;
}

json_t *view_record(const view *v, const account *group) {
    json_t *record = json_object();
    if (v->grouping & GROUP_RIG)
        json_object_set_new(record, "rig", listing_text(group->rig));
    /* `gpu` is the group's name, and `device` is what the same thing is called in a share. */
    if (v->grouping & GROUP_DEVICE) {
        json_object_set_new(record, "gpu", listing_text(group->device));
        json_object_set_new(record, "device", listing_text(group->device));
    }
    if (v->grouping & GROUP_OWNER)
        json_object_set_new(record, "owner", listing_text(group->owner));
    if (v->grouping & GROUP_POOL)
        json_object_set_new(record, "pool", listing_text(group->pool));
    return record;
}
