#include "controller/api/reports.h"

#include <stdlib.h>

#include "common/memory.h"
#include "common/text.h"
#include "controller/api/status.h"
#include "controller/ctl/loss_report.h"

enum { DONE = 200, BAD_REQUEST = 400, NOT_FOUND = 404, FAILED = 500 };

static http_reply refuse(unsigned status, const error *why) {
    error shown;
    char *line = must_format("%s\n", text_printable(shown.text, sizeof shown.text, why->text));
    http_reply reply = http_text(status, line);
    free(line);
    return reply;
}

/* The directory and the request's parameters all last until the reply. */
typedef struct {
    const char *state_dir;
    loss_request request;
} loss_task;

static const char *content_type(listing_format format) {
    if (format == FORMAT_TABLE)
        return "text/plain; charset=utf-8";
    return format == FORMAT_CSV ? "text/csv; charset=utf-8" : "application/json";
}

static http_reply render_losses(void *taken) {
    loss_task task = *(loss_task *)taken;
    free(taken);
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    error err = {"out of memory"};
    losses_result result =
        out ? loss_report_print(task.state_dir, &task.request, out, &err) : LOSSES_FAILED;
    if (out && fclose(out) == 0 && result == LOSSES_DONE)
        return (http_reply){DONE, content_type(task.request.format), .body = body};
    free(body);
    if (result == LOSSES_UNKNOWN_NAME)
        return http_text(NOT_FOUND, "the ledger knows no such rig or owner\n");
    return refuse(FAILED, &err);
}

http_reply reports_losses(void *context, http_request *request) {
    const status_sources *from = context;
    const char *format = http_parameter(request, "format");
    const loss_options given = {
        .by = http_parameter(request, "by"),
        .owner = http_parameter(request, "owner"),
        .rig = http_parameter(request, "rig"),
        .format = format ? format : "json",
        .period = {http_parameter(request, "from"), http_parameter(request, "to"),
                   http_parameter(request, "month"), http_parameter(request, "zone"),
                   .offsets_only = true},
    };
    loss_request parsed;
    error err;
    if (!loss_report_parse(&given, &parsed, &err))
        return refuse(BAD_REQUEST, &err);
    loss_task *task = must_alloc(1, sizeof *task);
    *task = (loss_task){from->config->state_dir, parsed};
    return http_later(render_losses, task);
}
