#include "controller/http/dashboard/files.h"

#include <string.h>

#include "common/memory.h"

#define SCRIPT "text/javascript; charset=utf-8"

extern const char dashboard_index_html[], dashboard_icon_svg[], dashboard_style_css[],
    dashboard_api_js[], dashboard_chart_js[], dashboard_dom_js[], dashboard_format_js[],
    dashboard_health_js[], dashboard_losses_js[], dashboard_main_js[], dashboard_map_js[],
    dashboard_overview_js[], dashboard_rig_js[];

static const dashboard_file files[] = {
    {"/", "text/html; charset=utf-8", dashboard_index_html},
    {"/icon.svg", "image/svg+xml", dashboard_icon_svg},
    {"/style.css", "text/css; charset=utf-8", dashboard_style_css},
    {"/api.js", SCRIPT, dashboard_api_js},
    {"/chart.js", SCRIPT, dashboard_chart_js},
    {"/dom.js", SCRIPT, dashboard_dom_js},
    {"/format.js", SCRIPT, dashboard_format_js},
    {"/health.js", SCRIPT, dashboard_health_js},
    {"/losses.js", SCRIPT, dashboard_losses_js},
    {"/main.js", SCRIPT, dashboard_main_js},
    {"/map.js", SCRIPT, dashboard_map_js},
    {"/overview.js", SCRIPT, dashboard_overview_js},
    {"/rig.js", SCRIPT, dashboard_rig_js},
};

const dashboard_file *dashboard_find(const char *path) {
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(files[i].path, path) == 0)
            return &files[i];
    }
    return NULL;
}
