#include "common/memory.h"
#include "common/options.h"
#include "controller/ctl/commands.h"
#include "controller/ctl/listing.h"
#include "controller/ctl/period.h"
#include "controller/ctl/view.h"

typedef struct {
    const view *view;
    listing list;
    layout columns;
} report;

static void lay_out(report *r) {
    r->columns = view_layout(r->view);
    layout_add(&r->columns, "algorithm", 'l');
    for (int i = 0; i < OUTCOME_COUNT; i++)
        layout_add(&r->columns, outcome_name((outcome)i), 'r');
    layout_add(&r->columns, "work", 'r');
    r->list.columns = r->columns.names;
    r->list.alignment = r->columns.alignment;
}

static void add_group(void *context, const account *group, const tally *sum) {
    report *r = context;
    json_t *record = view_record(r->view, group);
    json_object_set_new(record, "algorithm", listing_text(group->algorithm));
    for (int i = 0; i < OUTCOME_COUNT; i++)
        json_object_set_new(record, outcome_name((outcome)i),
                            json_integer((json_int_t)sum->shares[i]));
    char work[CREDIT_TEXT_SIZE];
    json_object_set_new(record, "work", json_string(credit_format(sum->work, work)));
    listing_add(&r->list, record);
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
    report r = {.view = view_find(by), .list.out = stdout};
    if (!r.view)
        return options_refuse(&cmd, "--by is \"%s\"; it must be farm, rig, gpu, owner or pool", by);
    error err;
    if (!listing_parse_format(format, &r.list.format, &err) ||
        !period_parse(&given, clock_unix_time(), &which.when, &err))
        return options_refuse(&cmd, "%s", err.text);
    lay_out(&r);
    if (!query_totals(settings->state_dir, &which, r.view->grouping, add_group, &r, &err))
        return ctl_fail(err.text);
    listing_finish(&r.list);
    return EXIT_DONE;
}
