#include "controller/postgres/shipper.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <uv.h>

#include "common/back_off.h"
#include "common/log.h"
#include "common/memory.h"
#include "controller/config/secrets.h"
#include "controller/postgres/shipment.h"

enum { NANOSECONDS_PER_MICROSECOND = 1000, LAST_ROUND_SECONDS = 2 };

#define ROUND_PAUSE (2 * SECOND)
#define FIRST_RETRY SECOND
#define MAX_RETRY (30 * SECOND)
#define STATEMENT_TIMEOUT (30 * SECOND)

struct shipper {
    char *state_dir, *partition;
    pthread_t thread;
    _Atomic instant give_up_at;

    uv_mutex_t lock; /* for the rest; never held while waiting for the disk or the server */
    uv_cond_t changed;
    char *url;
    secrets *secrets;
    bool url_is_new, woken, closing;
    bool failing;
    error cause;
    instant complete_at;
};

/* Takes NULL for success. What is said of an earlier URL is dropped. */
static void report(shipper *s, const char *failure) {
    error masked;
    uv_mutex_lock(&s->lock);
    if (failure)
        failure = secrets_mask(s->secrets, masked.text, sizeof masked.text, failure);
    bool news = !s->url_is_new &&
                (failure ? !s->failing || strcmp(failure, s->cause.text) != 0 : s->failing);
    if (news) {
        s->failing = failure != NULL;
        error_set(&s->cause, "%s", failure ? failure : "");
    }
    bool closing = s->closing;
    uv_mutex_unlock(&s->lock);
    if (news && !failure)
        log_info("the ledger is being shipped to PostgreSQL again");
    else if (news && closing)
        log_info("what PostgreSQL still lacks is shipped after the next start");
    else if (news)
        log_warning(
            "cannot ship the ledger to PostgreSQL: %s; mining goes on, and it is tried again",
            failure);
}

static void on_progress(void *context) {
    report(context, NULL);
}

/* Connects if need be, and hangs up after a failure. */
static bool run_round(shipper *s, shipment *out, const char *url) {
    bool first = !out->db;
    if (first)
        shipment_open(
            out, url,
            &(shipment_settings){
                s->state_dir, s->partition, {STATEMENT_TIMEOUT, &s->give_up_at}, on_progress, s});
    shipment_round(out);
    bool whole = !pg_failure(out->db);
    report(s, pg_failure(out->db));
    if (!whole)
        shipment_close(out);
    else if (first)
        log_info("PostgreSQL has caught up with the ledger");
    return whole;
}

/* With the lock held. */
static void rest(shipper *s, duration pause) {
    instant until = clock_now() + pause;
    for (instant now = clock_now(); !s->woken && now < until; now = clock_now())
        (void)uv_cond_timedwait(&s->changed, &s->lock, (until - now) * NANOSECONDS_PER_MICROSECOND);
    while (!s->woken && !s->url)
        uv_cond_wait(&s->changed, &s->lock);
    s->woken = false;
}

static void *run_thread(void *context) {
    shipper *s = context;
    shipment out = {0};
    back_off retries = {0};
    uv_mutex_lock(&s->lock);
    for (bool last = false; !last;) {
        last = s->closing;
        bool moved = s->url_is_new;
        char *url = s->url && !(last && s->failing) ? must_copy(s->url) : NULL;
        s->url_is_new = false;
        if (!last)
            s->give_up_at = NEVER;
        uv_mutex_unlock(&s->lock);

        if (moved)
            shipment_close(&out);
        instant began = clock_now();
        bool whole = url && run_round(s, &out, url);
        free(url);
        if (whole || moved)
            retries = (back_off){0};

        uv_mutex_lock(&s->lock);
        if (whole && !s->url_is_new)
            s->complete_at = began;
        if (!last)
            rest(s, whole ? ROUND_PAUSE
                          : back_off_fail(&retries, FIRST_RETRY, MAX_RETRY, clock_now()));
    }
    uv_mutex_unlock(&s->lock);
    shipment_close(&out);
    return NULL;
}

static void release(shipper *s) {
    uv_cond_destroy(&s->changed);
    uv_mutex_destroy(&s->lock);
    secrets_free(s->secrets);
    free(s->url);
    free(s->partition);
    free(s->state_dir);
    free(s);
}

shipper *shipper_open(const config *cfg, error *err) {
    shipper *s = must_alloc(1, sizeof *s);
    s->state_dir = must_copy(cfg->state_dir);
    s->partition = must_format("%u/%u", cfg->partition.number, cfg->partition.count);
    uv_mutex_init(&s->lock);
    uv_cond_init(&s->changed);
    shipper_configure(s, cfg);
    s->woken = false;
    int status = pthread_create(&s->thread, NULL, run_thread, s);
    if (status == 0)
        return s;
    error_set(err, "cannot start the thread that ships to PostgreSQL: %s", strerror(status));
    release(s);
    return NULL;
}

void shipper_configure(shipper *s, const config *cfg) {
    const char *url = cfg->postgres_url;
    uv_mutex_lock(&s->lock);
    secrets_free(s->secrets);
    s->secrets = secrets_of(cfg);
    if (strcmp(url ? url : "", s->url ? s->url : "") != 0) {
        free(s->url);
        s->url = url ? must_copy(url) : NULL;
        s->url_is_new = true;
        s->failing = false;
        s->complete_at = clock_now();
        s->give_up_at = 0;
    }
    s->woken = true;
    uv_cond_signal(&s->changed);
    uv_mutex_unlock(&s->lock);
}

void shipper_close(shipper *s) {
    uv_mutex_lock(&s->lock);
    s->closing = s->woken = true;
    s->give_up_at = s->failing ? 0 : clock_now() + LAST_ROUND_SECONDS * SECOND;
    uv_cond_signal(&s->changed);
    uv_mutex_unlock(&s->lock);
    /* Nothing interrupts the resolver. A thread that is stuck there ends with the process. */
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += LAST_ROUND_SECONDS + 1;
    if (pthread_timedjoin_np(s->thread, NULL, &limit) == 0)
        release(s);
    else
        pthread_detach(s->thread);
}

shipper_health shipper_get_health(shipper *s) {
    uv_mutex_lock(&s->lock);
    shipper_health health = {s->url != NULL, s->failing, s->cause, clock_now() - s->complete_at};
    uv_mutex_unlock(&s->lock);
    return health;
}
