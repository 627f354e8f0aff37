#include "controller/reports/energy_report.h"

#include "controller/ledger/energy.h"

#define SECONDS_PER_HOUR 3600.0

typedef struct {
    const view *view;
    listing list;
} energy_rows;

static void add_group(void *context, const account *group, const consumption *used) {
    energy_rows *g = context;
    double seconds = (double)used->metered_ms / 1000;
    json_t *record = view_record(g->view, group);
    json_object_set_new(record, "algorithm", listing_text(group->algorithm));
    json_object_set_new(record, "gpu_hours", json_sprintf("%.3f", seconds / SECONDS_PER_HOUR));
    json_object_set_new(record, "kwh", json_sprintf("%.3f", used->joules / JOULES_PER_KWH));
    json_object_set_new(record, "watts_per_gpu", json_sprintf("%.1f", used->joules / seconds));
    json_object_set_new(record, "work_per_joule",
                        used->joules > 0 ? json_sprintf("%.4g", used->work / used->joules)
                                         : json_null());
    listing_add(&g->list, record);
}

bool energy_report_print(const char *state_dir, const selection *which, const view *by,
                         listing_format format, error *err) {
    layout columns = view_layout(by);
    layout_add(&columns, "algorithm", 'l');
    layout_add(&columns, "gpu_hours", 'r');
    layout_add(&columns, "kwh", 'r');
    layout_add(&columns, "watts_per_gpu", 'r');
    layout_add(&columns, "work_per_joule", 'r');
    energy_rows g = {by, {format, columns.names, columns.alignment, .out = stdout}};
    if (!energy_query(state_dir, which, by->grouping, add_group, &g, err))
        return false;
    listing_finish(&g.list);
    return true;
}
