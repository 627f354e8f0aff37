#include "controller/alerts/notifier.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/back_off.h"
#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/version.h"
#include "controller/alerts/checks.h"
#include "controller/upstream/curl_options.h"

enum { POST_SECONDS = 15, BAD_REQUEST = 400, TOO_LARGE = 413, UNPROCESSABLE = 422 };

#define MAX_CHECK_INTERVAL SECOND
#define FIRST_RETRY SECOND
#define MAX_RETRY (60 * SECOND)

struct alert_notifier {
    uv_loop_t *loop;
    const config *config;
    const farm_view *farm;
    faults *faults;
    alerts *alerts;
    char *path;
    instant checked_at;
    back_off retries;
    bool busy, closed;

    /* Another thread's while `busy`. */
    uv_work_t work;
    char *url;       /* NULL unless the message is to be posted now */
    json_t *message; /* NULL with none in hand */
    json_t *saved;   /* the conditions, as they are once the message is sent */
    bool unsaved;
    request_watch watch;
    CURLcode result;
    long status;
};

static void restore(alert_notifier *w) {
    error err;
    char *text = file_read(w->path, 128 * MIB, NULL, &err);
    if (!text && errno == ENOENT)
        return;
    json_t *saved = text ? json_loads(text, 0, NULL) : NULL;
    if (!alerts_restore(w->alerts, saved, clock_now(), clock_unix_time()))
        log_warning("%s is unreadable, damaged or a newer release's; alerts may be sent again",
                    w->path);
    json_t *message = json_object_get(saved, "message");
    w->message = json_is_object(message) ? json_incref(message) : NULL;
    json_decref(saved);
    free(text);
}

alert_notifier *notifier_open(uv_loop_t *loop, const config *cfg, const farm_view *farm,
                              faults *failures) {
    alert_notifier *w = must_alloc(1, sizeof *w);
    *w = (alert_notifier){.loop = loop,
                          .config = cfg,
                          .farm = farm,
                          .faults = failures,
                          .alerts = alerts_new(),
                          .path = must_format("%s/alerts", cfg->state_dir),
                          .checked_at = clock_now(),
                          .work.data = w};
    restore(w);
    w->saved = alerts_save(w->alerts, clock_unix_time());
    return w;
}

void notifier_configure(alert_notifier *w, const config *cfg) {
    w->config = cfg;
    w->retries = (back_off){0};
}

static void note_changes(alert_notifier *w) {
    if (!alerts_take_change(w->alerts))
        return;
    w->unsaved = true;
    json_decref(w->saved);
    w->saved = alerts_save(w->alerts, clock_unix_time());
}

/* A restart then repeats the message in hand, with its id, and loses no other. */
static void save(alert_notifier *w, json_t *message) {
    json_object_del(w->saved, "message");
    json_object_set(w->saved, "message", message);
    char *text = json_dumps(w->saved, JSON_COMPACT);
    error err;
    if (text && !file_replace(w->path, text, strlen(text), 0600, &err))
        log_warning("%s; a restart may repeat or lose alerts", err.text);
    free(text);
    w->unsaved = false;
}

static void release(alert_notifier *w) {
    note_changes(w);
    if (w->unsaved)
        save(w, w->message);
    json_decref(w->message);
    json_decref(w->saved);
    alerts_free(w->alerts);
    free(w->path);
    free(w);
}

void notifier_close(alert_notifier *w) {
    w->closed = true;
    atomic_store(&w->watch.abandoned, true);
    if (!w->busy)
        release(w);
}

static size_t discard(const char *bytes, size_t size, size_t count, void *context) {
    (void)bytes, (void)context;
    return size * count;
}

static void post(alert_notifier *w, const char *body) {
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    CURL *curl = curl_easy_init();
    request_watch_over(curl, &w->watch);
    curl_easy_setopt(curl, CURLOPT_URL, w->url);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* or the environment could choose one */
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)POST_SECONDS);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "rookery/" ROOKERY_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    w->result = curl_easy_perform(curl);
    w->status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &w->status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
}

static bool was_taken(const alert_notifier *w) {
    return w->status / 100 == 2;
}

/* Sending the same again would hold back every later message for good. */
static bool was_refused(const alert_notifier *w) {
    return w->status == BAD_REQUEST || w->status == TOO_LARGE || w->status == UNPROCESSABLE;
}

static void deliver(uv_work_t *work) {
    alert_notifier *w = work->data;
    if (w->unsaved)
        save(w, w->message);
    if (!w->url)
        return;
    char *body = json_dumps(w->message, JSON_COMPACT);
    post(w, body ? body : "");
    free(body);
    if (was_taken(w) || was_refused(w))
        save(w, NULL);
}

/* Any part of the URL may be the secret, and both libcurl's own message and the reply can hold it.
 */
static void report_failure(const alert_notifier *w, instant now) {
    error why;
    if (w->status != 0)
        error_set(&why, "it answered with HTTP status %ld", w->status);
    else
        error_set(&why, "%s", curl_easy_strerror(w->result));
    faults_report(w->faults, FAULT_WEBHOOK_FAILED, now, "the webhook did not take an alert: %s; %s",
                  why.text, was_refused(w) ? "that one is dropped" : "trying again");
}

static void take_answer(alert_notifier *w) {
    if (!was_taken(w) && !w->closed)
        report_failure(w, clock_now());
    if (was_taken(w) || was_refused(w)) {
        json_decref(w->message);
        w->message = NULL;
        w->retries = (back_off){0};
    } else {
        back_off_fail(&w->retries, FIRST_RETRY, MAX_RETRY, clock_now());
    }
    free(w->url);
    w->url = NULL;
}

static void on_delivered(uv_work_t *work, int status) {
    (void)status;
    alert_notifier *w = work->data;
    w->busy = false;
    if (w->url)
        take_answer(w);
    if (w->closed)
        release(w);
}

static void take_news(alert_notifier *w) {
    w->message = alerts_next(w->alerts, clock_unix_time());
    if (!w->message)
        return;
    const partition *part = &w->config->partition;
    json_object_set_new(w->message, "partition", json_sprintf("%u/%u", part->number, part->count));
    log_info("alert: %s", json_string_value(json_object_get(w->message, "text")));
}

void notifier_tick(alert_notifier *w, instant now) {
    const config *cfg = w->config;
    instant since = w->checked_at;
    if (now - since < MIN(cfg->alert_delay / 2, MAX_CHECK_INTERVAL))
        return;
    w->checked_at = now;
    if (!cfg->webhook_url)
        return;
    check_farm(w->farm, w->alerts, w->faults, since, now);
    alerts_review(w->alerts, cfg->alert_delay, now);
    if (w->busy)
        return;
    if (!w->message)
        take_news(w);
    note_changes(w);
    if (w->message && now >= w->retries.retry_at)
        w->url = must_copy(cfg->webhook_url);
    if (w->url || w->unsaved)
        w->busy = uv_queue_work(w->loop, &w->work, deliver, on_delivered) == 0;
}
