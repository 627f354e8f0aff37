#include "agent/gpu/hook.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/ipc/isolate.h"
#include "common/log.h"
#include "common/memory.h"

#define MAX_KILL (2 * SECOND) /* a tool that is stuck in a driver outlives SIGKILL */

enum { VARIABLE_COUNT = 5 };

struct hook {
    uv_process_t process;
    const char *device_id, *event;
    instant deadline;
    bool killed;
};

bool hook_check(const char *program, error *err) {
    struct stat found;
    if (stat(program, &found) != 0 || access(program, X_OK) != 0)
        return FAIL(err, "--hook \"%s\": %s; it must be the path of a program, with no arguments",
                    program, strerror(errno));
    return S_ISREG(found.st_mode) || FAIL(err, "--hook \"%s\" is not a file", program);
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

static void on_exit_of(uv_process_t *process, int64_t exit_status, int signal_number) {
    const hook *h = process->data;
    if (h->killed || (exit_status == 0 && signal_number == 0))
        return;
    error how;
    isolate_describe_end((int)exit_status, signal_number, &how);
    log_warning("%s: the hook for \"%s\" %s", h->device_id, h->event, how.text);
}

static bool is_among(const char *variable, char *const *details) {
    for (size_t i = 0; i < VARIABLE_COUNT; i++) {
        if (strncmp(variable, details[i], strcspn(details[i], "=") + 1) == 0)
            return true;
    }
    return false;
}

/* The hook's variables, and then the agent's. The caller frees the first and the list. */
static char **make_environment(const hook_options *options, const hook_event *details) {
    size_t count = 0;
    while (environ[count])
        count++;
    char **list = must_alloc(VARIABLE_COUNT + count + 1, sizeof *list);
    list[0] = must_format("ROOKERY_HOOK_RIG=%s", options->rig_name);
    list[1] = must_format("ROOKERY_HOOK_MODEL=%s", details->dev->model);
    list[2] = must_format("ROOKERY_HOOK_VENDOR=%s", details->dev->vendor);
    list[3] = must_format("ROOKERY_HOOK_ALGORITHM=%s", details->algorithm);
    list[4] = must_format("ROOKERY_HOOK_REASON=%s", details->reason);
    for (size_t i = 0, used = VARIABLE_COUNT; i < count; i++) {
        if (!is_among(environ[i], list))
            list[used++] = environ[i];
    }
    return list;
}

static int spawn(hook *h, uv_loop_t *loop, const hook_options *options, const hook_event *details) {
    /* With a slash, the file that was checked is run, and not one of that name on PATH. */
    char *path = must_format("%s%s", strchr(options->program, '/') ? "" : "./", options->program);
    const char *arguments[] = {path, details->event, details->dev->id, NULL};
    uv_stdio_container_t streams[] = {
        [STDIN_FILENO] = {UV_IGNORE, {.fd = -1}},
        [STDOUT_FILENO] = {UV_INHERIT_FD, {.fd = STDERR_FILENO}},
        [STDERR_FILENO] = {UV_INHERIT_FD, {.fd = STDERR_FILENO}},
    };
    const uv_process_options_t process = {
        .file = path,
        .args = (char **)arguments,
        .env = make_environment(options, details),
        .flags = UV_PROCESS_DETACHED, /* a group of its own, so that all of it can be killed */
        .exit_cb = on_exit_of,
        .stdio = streams,
        .stdio_count = COUNT_OF(streams),
    };
    int status = uv_spawn(loop, &h->process, &process);
    for (size_t i = 0; i < VARIABLE_COUNT; i++)
        free(process.env[i]);
    free(process.env);
    free(path);
    return status;
}

hook *hook_start(uv_loop_t *loop, const hook_options *options, const hook_event *details,
                 instant now) {
    if (!options->program)
        return NULL;
    log_info("%s: running the hook for \"%s\"", details->dev->id, details->event);
    hook *h = must_alloc(1, sizeof *h);
    *h = (hook){
        .device_id = details->dev->id, .event = details->event, .deadline = now + options->limit};
    int status = spawn(h, loop, options, details);
    h->process.data = h;
    if (status != 0) {
        log_warning("%s: cannot run the hook %s: %s", h->device_id, options->program,
                    uv_strerror(status));
        hook_close(&h);
    }
    return h;
}

static bool is_running(const hook *h) {
    return uv_is_active((const uv_handle_t *)&h->process);
}

void hook_advance(hook **h, instant now) {
    hook *run = *h;
    if (!run || (is_running(run) && now < run->deadline))
        return;
    if (!is_running(run) || run->killed) {
        hook_close(h);
        return;
    }
    log_warning("%s: the hook for \"%s\" has passed --hook-seconds, and is killed", run->device_id,
                run->event);
    kill(-run->process.pid, SIGKILL);
    run->killed = true;
    run->deadline = now + MAX_KILL;
}

void hook_close(hook **h) {
    if (!*h)
        return;
    if (is_running(*h)) /* Once reaped, its id may be another's. */
        kill(-(*h)->process.pid, SIGKILL);
    uv_close((uv_handle_t *)&(*h)->process, on_closed);
    *h = NULL;
}
