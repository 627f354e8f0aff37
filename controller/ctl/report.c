#include <string.h>
#include <strings.h>

#include "common/memory.h"
#include "common/options.h"
#include "controller/ctl/commands.h"
#include "controller/ctl/listing.h"
#include "controller/ctl/period.h"

enum { MOST_GROUP_COLUMNS = 2, MOST_COLUMNS = MOST_GROUP_COLUMNS + OUTCOME_COUNT + 2 };

typedef struct {
    const char *name;
    unsigned grouping;
    const char *columns[MOST_GROUP_COLUMNS];
} view;

static const view views[] = {
    {"farm", 0, {NULL}},
    {"rig", GROUP_RIG, {"rig"}},
    {"gpu", GROUP_RIG | GROUP_DEVICE, {"rig", "gpu"}},
    {"owner", GROUP_OWNER, {"owner"}},
    {"pool", GROUP_POOL, {"pool"}},
};

typedef struct {
    const view *view;
    listing list;
    const char *columns[MOST_COLUMNS + 1];
    char alignment[MOST_COLUMNS + 1];
} report;

static void add_column(report *r, const char *name, char alignment) {
    size_t count = strlen(r->alignment);
    r->columns[count] = name;
    r->alignment[count] = alignment;
}

static void lay_out(report *r) {
    for (size_t i = 0; i < MOST_GROUP_COLUMNS && r->view->columns[i]; i++)
        add_column(r, r->view->columns[i], 'l');
    add_column(r, "algorithm", 'l');
    for (int i = 0; i < OUTCOME_COUNT; i++)
        add_column(r, outcome_name((outcome)i), 'r');
    add_column(r, "work", 'r');
    r->list.columns = r->columns;
    r->list.alignment = r->alignment;
}

static void add_group(void *context, const account *group, const tally *sum) {
    report *r = context;
    json_t *record = json_object();
    if (r->view->grouping & GROUP_RIG)
        json_object_set_new(record, "rig", listing_text(group->rig));
    /* `gpu` is the group's name, and `device` is what the same thing is called in a share. */
    if (r->view->grouping & GROUP_DEVICE) {
        json_object_set_new(record, "gpu", listing_text(group->device));
        json_object_set_new(record, "device", listing_text(group->device));
    }
    if (r->view->grouping & GROUP_OWNER)
        json_object_set_new(record, "owner", listing_text(group->owner));
    if (r->view->grouping & GROUP_POOL)
        json_object_set_new(record, "pool", listing_text(group->pool));
    json_object_set_new(record, "algorithm", listing_text(group->algorithm));
    for (int i = 0; i < OUTCOME_COUNT; i++)
        json_object_set_new(record, outcome_name((outcome)i),
                            json_integer((json_int_t)sum->shares[i]));
    char work[CREDIT_TEXT_SIZE];
    json_object_set_new(record, "work", json_string(credit_format(sum->work, work)));
    listing_add(&r->list, record);
}

static bool choose(report *r, const char *by, const char *format, error *err) {
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (strcasecmp(by, views[i].name) == 0)
            r->view = &views[i];
    }
    if (!r->view)
        return FAIL(err, "--by is \"%s\"; it must be farm, rig, gpu, owner or pool", by);
    if (strcasecmp(format, "json") == 0)
        r->list.format = FORMAT_JSON_ARRAY;
    else if (strcasecmp(format, "csv") == 0)
        r->list.format = FORMAT_CSV;
    else if (strcasecmp(format, "table") != 0)
        return FAIL(err, "--format is \"%s\"; it must be table, json or csv", format);
    return true;
}

int ctl_report(int argc, char **argv, void *context) {
    const ctl_settings *settings = context;
    const char *by = "farm";
    period_options given = {0};
    selection which = {0};
    const char *format = "table";
    const option options[] = {
        {"by", "GROUP", "farm (the default), rig, gpu, owner or pool", .text = &by},
        {"owner", "OWNER", "only this owner's shares", .text = &which.owner},
        PERIOD_OPTIONS(given),
        {"format", "FORMAT", "table (the default), json or csv", .text = &format},
    };
    const command cmd = {
        .name = "rookeryctl report",
        .help = "Counts the shares of each outcome, and the work that they prove, for each group "
                "and algorithm.",
        .options = options,
        .option_count = COUNT_OF(options),
    };
    int status = EXIT_DONE;
    if (!options_parse(&cmd, argc, argv, NULL, &status))
        return status;
    report r = {.list.format = FORMAT_TABLE};
    error err;
    if (!choose(&r, by, format, &err) ||
        !period_parse(&given, clock_unix_time(), &which.when, &err))
        return options_refuse(&cmd, "%s", err.text);
    lay_out(&r);
    if (!query_totals(settings->state_dir, &which, r.view->grouping, add_group, &r, &err))
        return ctl_fail(err.text);
    listing_finish(&r.list);
    return EXIT_DONE;
}
