/* The groups that --by names, and the columns that tell them apart in a report. */
#pragma once

#include "controller/ledger/query.h"
#include "controller/reports/listing.h"

enum { MAX_GROUP_COLUMNS = 2 };

typedef struct {
    const char *name;
    unsigned grouping;
    const char *columns[MAX_GROUP_COLUMNS];
} view;

/* NULL for an unknown name. */
const view *view_find(const char *name);

/* A listing with the group's own columns, for the caller to add to. */
listing view_listing(const view *v, listing_format format, FILE *out);

/* A new object with the members that name the group. */
json_t *view_record(const view *v, const account *group);

/* Adds the algorithm, the count of each outcome and the work to `record`, and returns it. */
json_t *view_add_tally(json_t *record, const account *group, const tally *sum);
