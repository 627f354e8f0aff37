#include <stdlib.h>

#include "common/memory.h"
#include "common/options.h"
#include "common/text.h"
#include "controller/config/keys.h"
#include "controller/config/postgres_url.h"
#include "controller/postgres/farm_totals.h"
#include "controller/reports/energy_report.h"
#include "controller/reports/listing.h"
#include "controller/reports/period.h"
#include "controller/reports/view.h"
#include "ctl/commands.h"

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

/* On standard error, so that the output is the same as from a ledger. */
static void tell_progress(void *context, const shipping_controller *which) {
    (void)context;
    char time[TIME_TEXT_SIZE];
    error line;
    error shown;
    error_set(
        &line, "controller %s on %s (ledger %s) %s%s", which->partition, which->host, which->ledger,
        which->ever_complete ? "has shipped all up to " : "has not finished its first shipment",
        which->ever_complete ? clock_format(which->complete_until, time) : "");
    fprintf(stderr, "%s\n", text_printable(shown.text, sizeof shown.text, line.text));
}

/* Leaves `*url` NULL when neither option is given. The caller frees it, also after a failure. */
static bool choose_database(const char *given, const char *file, char **url, error *err) {
    if (given && file)
        return FAIL(err, "give --postgres-url or --postgres-url-file, and not both");
    if (given && pg_url_has_password(given))
        return FAIL(err, "--postgres-url holds a password, which every user of this machine can "
                         "see; use --postgres-url-file, or ~/.pgpass");
    if (given)
        *url = must_copy(given);
    if (file && !read_secret_file(&(key_value){.text = file, .directory = "."}, url, err))
        return FAIL(err, "--postgres-url-file %s", err->text);
    return !*url || pg_url_check(*url, err) ||
           FAIL(err, "%s %s", file ? "the line of --postgres-url-file" : "--postgres-url",
                err->text);
}

static int print_report(report *r, const selection *which, const char *state_dir, const char *url) {
    lay_out(r);
    error err;
    const farm_visitors visit = {add_group, tell_progress, r};
    if (url ? !farm_totals_query(url, which, r->view->grouping, &visit, &err)
            : !query_totals(state_dir, which, r->view->grouping, add_group, r, &err))
        return ctl_fail(err.text);
    listing_finish(&r->list);
    return EXIT_DONE;
}

int ctl_report(int argc, char **argv, void *context) {
    const ctl_settings *settings = context;
    const char *by = "farm";
    period_options given = {0};
    selection which = {0};
    const char *format = "table";
    const char *given_url = NULL;
    const char *url_file = NULL;
    bool energy = false;
    const option options[] = {
        {"by", "GROUP", "farm (the default), rig, gpu, owner or pool", .text = &by},
        {"owner", "OWNER", "only this owner's shares", .text = &which.owner},
        PERIOD_OPTIONS(given),
        {"format", "FORMAT", "table (the default), json or csv", .text = &format},
        {"energy", .help = "give kWh and the work per joule instead", .flag = &energy},
        {"postgres-url-file", "FILE",
         "add up all controllers, from the database whose URL this holds", .text = &url_file},
        {"postgres-url", "URL", "the same, for a URL without a password", .text = &given_url},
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
    if (energy && (given_url || url_file || r.view->grouping & GROUP_POOL))
        return options_refuse(&cmd, "--energy is kept in each ledger alone, and not by pool");
    if (energy)
        return energy_report_print(settings->state_dir, &which, r.view, r.list.format, &err)
                   ? EXIT_DONE
                   : ctl_fail(err.text);
    char *url = NULL;
    status = choose_database(given_url, url_file, &url, &err)
                 ? print_report(&r, &which, settings->state_dir, url)
                 : options_refuse(&cmd, "%s", err.text);
    free(url);
    return status;
}
