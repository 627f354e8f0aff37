#include "controller/http/routes.h"

#include <string.h>

#include "common/memory.h"
#include "controller/http/dashboard/files.h"

static const struct {
    const char *path;
    view_route *answer;
} views[] = {
    {"/api/v1/status", get_status},   {"/api/v1/losses", get_losses},
    {"/api/v1/rates", get_rates},     {"/api/v1/revoked", get_revoked},
    {"/api/v1/routing", get_routing}, {"/metrics", get_metrics},
    {"/healthz", get_health},         {"/readyz", get_readiness},
};

typedef struct {
    const char *path;
    command_result (*run)(farm_command *c);
    const char *rig_parameter;
} command_route;

static const command_route commands[] = {
    {"/api/v1/gpu/forget", command_forget_gpus, "rig"},
    {"/api/v1/gpu/release", command_release_gpus, "rig"},
    {"/api/v1/pause", command_pause, "rig"},
    {"/api/v1/reload", command_reload, "rig"},
    {"/api/v1/resume", command_resume, "rig"},
    {"/api/v1/rig/forget", command_forget_rig, "name"},
    {"/api/v1/rig/own", command_change_owner, "name"},
    {"/api/v1/rig/rename", command_rename_rig, "name"},
    {"/api/v1/rig/replace", command_replace_rig, "name"},
    {"/api/v1/rig/revoke", command_revoke_rig, "name"},
    {"/api/v1/token/rotate", command_rotate_token, "rig"},
};

static http_reply reply_to_command(command_result result, const char *answer) {
    static const unsigned statuses[] = {
        [COMMAND_DONE] = HTTP_DONE,           [COMMAND_UNSTORED] = HTTP_ACCEPTED,
        [COMMAND_INVALID] = HTTP_BAD_REQUEST, [COMMAND_NOT_FOUND] = HTTP_NOT_FOUND,
        [COMMAND_CONFLICT] = HTTP_CONFLICT,   [COMMAND_FAILED] = HTTP_FAILED,
    };
    return http_line(statuses[result], answer);
}

static void on_finished(void *request, command_result result, const char *answer) {
    http_finish(request, reply_to_command(result, answer));
}

static http_reply run_command(const command_route *route, const command_target *on,
                              http_request *request) {
    farm_command c = {.on = on,
                      .rig = http_parameter(request, route->rig_parameter),
                      .device = http_parameter(request, "device"),
                      .label = http_parameter(request, "label"),
                      .reason = http_parameter(request, "reason"),
                      .new_name = http_parameter(request, "new_name"),
                      .key = http_parameter(request, "key"),
                      .owner = http_parameter(request, "owner"),
                      .at_once = http_flag(request, "now"),
                      .all = http_flag(request, "all"),
                      .finished = on_finished,
                      .context = request};
    command_result result = route->run(&c);
    return result == COMMAND_PENDING ? http_pending() : reply_to_command(result, c.answer.text);
}

static http_reply refuse_method(const char *allow) {
    http_reply reply = http_line(HTTP_WRONG_METHOD, "this route takes another method");
    reply.allow = allow;
    return reply;
}

http_reply routes_answer(void *context, http_request *request, const char *method,
                         const char *path) {
    const route_context *with = context;
    bool is_get = strcmp(method, "GET") == 0;
    const dashboard_file *file = dashboard_find(path);
    if (file)
        return is_get ? (http_reply){HTTP_DONE, file->content_type, .body = must_copy(file->text)}
                      : refuse_method(HTTP_READING_METHODS);
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (strcmp(views[i].path, path) == 0)
            return is_get ? views[i].answer(with->farm, request)
                          : refuse_method(HTTP_READING_METHODS);
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i].path, path) == 0)
            return strcmp(method, "POST") == 0 ? run_command(&commands[i], with->commands, request)
                                               : refuse_method("POST");
    }
    return http_line(HTTP_NOT_FOUND, "no such route; try /api/v1/status");
}
