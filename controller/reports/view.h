/* The groups that --by names, and the columns that tell them apart in a report. */
#pragma once

#include <jansson.h>

#include "controller/ledger/query.h"

enum { MAX_GROUP_COLUMNS = 2, MAX_COLUMNS = 24 };

typedef struct {
    const char *name;
    unsigned grouping;
    const char *columns[MAX_GROUP_COLUMNS];
} view;

/* What a listing takes as its columns and alignment. */
typedef struct {
    const char *names[MAX_COLUMNS + 1];
    char alignment[MAX_COLUMNS + 1];
} layout;

/* NULL for an unknown name. */
const view *view_find(const char *name);

/* The group's own columns, for the caller to add to. */
layout view_layout(const view *v);
void layout_add(layout *columns, const char *name, char alignment);

/* A new object with the members that name the group. */
json_t *view_record(const view *v, const account *group);
