#include "controller/upstream/connection.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/back_off.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"
#include "controller/model/target.h"

/* A connection that lasted this long was a good one, so its back-off starts afresh. */
#define STEADY_AFTER (5 * SECOND)

/* A pool that has said nothing for the first is probed, and then has the second to answer. */
#define PROBE_AFTER (15 * SECOND)
#define PROBE_TIMEOUT (25 * SECOND)

/* A reset is routine, and no failure, when the connection had work for the first of these (or for
 * failback_seconds, if that is less), and its next attempt has a job within the second. */
#define ROUTINE_AFTER (60 * SECOND)
#define RESUME_TIMEOUT (10 * SECOND)

#define LOGIN_TIMEOUT (30 * SECOND)
#define TLS_ALERT "\x15\x03"

enum { MAX_QUOTE_SIZE = 200 }; /* of a pool's words */

/* What a connection hears before its first job, to say why a login came to nothing. */
typedef struct {
    instant deadline;  /* NEVER once the login is answered, and where there is none */
    bool may_need_tls; /* the URL has none, and the server has never said a word in the clear */
    char words[MAX_QUOTE_SIZE];
} login_watch;

typedef enum { PHASE_DOWN, PHASE_DIALLING, PHASE_OPEN } phase;

typedef struct {
    uint32_t request;
    void *receipt;
    instant sent_at;
    uint64_t block;
} awaited_verdict;

struct connection {
    const pool_config *pool;
    char *worker;
    reputation *reputation;
    const connection_hooks *hooks;
    const transport *carrier;
    const dialect *dialect;
    void *dialect_state;
    void *channel; /* NULL while down, and for the practice pool */
    phase phase;
    error reason;
    bool has_failed; /* `reason` says why the last try ended */

    host_port server; /* the configured one, or until the next failure where it redirected to */

    instant dial_at, job_seen_at, heard_at, live_since;
    instant probed_at; /* NEVER unless a probe awaits its answer */
    login_watch login;
    instant well_since; /* its first job after the last failure, or NEVER */
    instant resume_by;  /* NEVER unless it is dialling again after a reset or a redirect */
    bool has_turn;      /* `dial_at` is its pace's */
    back_off retries;
    uint64_t changes, failures;

    job *jobs[MAX_LIVE_JOBS]; /* oldest first */
    size_t job_count;
    uint64_t block; /* how many have begun since its first job */

    awaited_verdict awaited[MAX_AWAITED_VERDICTS]; /* oldest first */
    size_t awaited_count;
    uint32_t next_request;

    char line[MAX_POOL_LINE + 1];
    size_t line_size;
};

connection *connection_new(const pool_config *pool, reputation *record,
                           const connection_hooks *hooks) {
    connection *conn = must_alloc(1, sizeof *conn);
    conn->pool = pool;
    conn->worker = must_copy(SHARED_WORKER);
    conn->reputation = record;
    conn->hooks = hooks;
    conn->carrier = address_is_http(&pool->url) ? &hooks->http : &hooks->transport;
    conn->server = pool->url.server;
    conn->dialect = dialect_of(pool);
    conn->dialect_state = must_alloc(1, conn->dialect->state_size);
    conn->live_since = conn->well_since = conn->resume_by = NEVER;
    conn->login.may_need_tls = pool->url.scheme == SCHEME_TCP;
    conn->next_request = FIRST_SUBMIT_REQUEST;
    error_set(&conn->reason, "connecting");
    return conn;
}

void connection_name_worker(connection *conn, const char *worker) {
    free(conn->worker);
    conn->worker = must_copy(worker);
}

void connection_rebind(connection *conn, const pool_config *pool) {
    conn->pool = pool;
}

static void end_oldest_jobs(connection *conn, size_t count, instant now) {
    for (size_t i = 0; i < count; i++) {
        conn->jobs[i]->connection = NULL;
        conn->jobs[i]->is_over = true;
        conn->jobs[i]->over_at = now;
        job_release(conn->jobs[i]);
    }
    conn->job_count -= count;
    memmove(conn->jobs, conn->jobs + count, conn->job_count * sizeof(job *));
    conn->changes++;
}

static void give_verdict(const connection *conn, void *receipt, outcome verdict,
                         const char *reason) {
    conn->hooks->verdicts.verdict(conn->hooks->verdicts.context, receipt, verdict, reason);
}

static void hang_up(connection *conn, const char *reason, instant now) {
    if (conn->channel)
        conn->carrier->hang_up(conn->channel);
    conn->channel = NULL;
    conn->phase = PHASE_DOWN;
    conn->live_since = NEVER;
    conn->line_size = 0;
    conn->block = 0;
    end_oldest_jobs(conn, conn->job_count, now);
    for (size_t i = 0; i < conn->awaited_count; i++)
        give_verdict(conn, conn->awaited[i].receipt, OUTCOME_UNANSWERED, reason);
    conn->awaited_count = 0;
}

void connection_free(connection *conn, instant now) {
    hang_up(conn, "the controller closed the connection", now);
    free(conn->worker);
    free(conn->dialect_state);
    free(conn);
}

static void report_suspension(const connection *conn, instant now) {
    faults_report(conn->hooks->faults, FAULT_POOL_SUSPENDED, now, "pool %s is suspended: %s",
                  conn->pool->name, conn->reputation->cause.text);
}

/* Some variants have the same jobs, and only rejections tell them apart. */
static void name_kin(const job *j, error *why) {
    const algorithm *kin =
        j && j->algorithm->dataset
            ? epoch_kin_with_seed(j->algorithm, j->offer.header.height, j->epoch.seed_steps)
            : NULL;
    if (kin)
        error_set(why, "%s; its jobs fit %s too", why->text, kin->name);
}

static bool begins_suspension(connection *conn, outcome verdict, const char *reason, instant now) {
    if (!reputation_note(conn->reputation, verdict, reason, conn->pool->suspension, now))
        return false;
    if (verdict == OUTCOME_REJECTED && conn->reputation->rejections >= MAX_REJECTIONS_IN_A_ROW)
        name_kin(connection_look(conn).job, &conn->reputation->cause);
    report_suspension(conn, now);
    return true;
}

static duration take_back_off(connection *conn, instant now) {
    if (conn->live_since != NEVER && now - conn->live_since >= STEADY_AFTER)
        conn->retries = (back_off){0};
    return back_off_fail(&conn->retries, FIRST_BACK_OFF, MAX_BACK_OFF, now);
}

static void count_failure(connection *conn) {
    conn->failures++;
    conn->well_since = conn->resume_by = NEVER;
}

static void drop(connection *conn, const char *reason, instant now) {
    if (conn->awaited_count > 0 && begins_suspension(conn, OUTCOME_UNANSWERED, reason, now))
        reason = conn->reputation->cause.text;
    duration delay = take_back_off(conn, now);
    error_set(&conn->reason, "%s", reason);
    conn->has_failed = true;
    duration wait = MAX(delay, conn->reputation->suspended_until - now);
    log_warning("pool %s (%s%s%s): %s; trying again in %.2f s", conn->pool->name,
                conn->pool->url.text, conn->pool->rig_in_user ? ", as " : "",
                conn->pool->rig_in_user ? conn->worker : "", conn->reason.text,
                (double)wait / SECOND);
    hang_up(conn, conn->reason.text, now);
    conn->dial_at = now + delay;
    conn->server = conn->pool->url.server;
}

static void fail(connection *conn, const char *reason, instant now) {
    drop(conn, reason, now);
    count_failure(conn);
}

/* The pool has ended the session, which some do every few minutes. */
static void take_reset(connection *conn, const char *reason, instant now) {
    bool was_well = conn->live_since != NEVER &&
                    now - conn->live_since >= MIN(ROUTINE_AFTER, conn->hooks->failback);
    drop(conn, reason, now);
    if (was_well && !reputation_is_suspended(conn->reputation, now))
        conn->resume_by = now + RESUME_TIMEOUT;
    else
        count_failure(conn);
}

char *connection_quote(const connection *conn, char *out, size_t capacity, const char *text) {
    return secrets_mask(conn->hooks->secrets, out, capacity, text);
}

/* Keeps a notice, or a line that the dialect could not read. */
static void note_words(connection *conn, const char *text) {
    if (conn->job_count > 0)
        return;
    login_watch *login = &conn->login;
    char words[MAX_QUOTE_SIZE];
    connection_quote(conn, words, sizeof words, text);
    if (!*words || strncmp(words, TLS_ALERT, strlen(TLS_ALERT)) == 0)
        return;
    error joined;
    error_set(&joined, "%s%s%.*s", login->words, *login->words ? " " : "",
              (int)strcspn(words, "\r"), words);
    text_printable(login->words, sizeof login->words, joined.text);
    login->may_need_tls = false;
}

static void name_alternative(const connection *conn, error *why) {
    if (conn->dialect->alternative)
        error_set(why, "%s; the pool may speak the protocol %s", why->text,
                  conn->dialect->alternative);
}

/* Adds the server's words, the last of which may lack their line's end, and what to check. Most TLS
 * servers hang up on plain text without a byte, as some pools do on a bad wallet. */
static void explain_login(connection *conn, error *why) {
    conn->line[conn->line_size] = '\0';
    note_words(conn, conn->line);
    const login_watch *login = &conn->login;
    error_set(why, "%s%s%s%s; check user, password and protocol%s", why->text,
              *login->words ? ", and said \"" : "", login->words, *login->words ? "\"" : "",
              login->may_need_tls ? ", or try stratum+tls:// if that port has TLS" : "");
    name_alternative(conn, why);
}

void connection_lost(connection *conn, const char *reason, instant now) {
    error why;
    connection_quote(conn, why.text, sizeof why.text, reason);
    if (conn->phase == PHASE_OPEN && conn->job_count == 0 && conn->dialect->probe) {
        error_set(&why, "it hung up %s the login (%s)",
                  conn->login.deadline == NEVER ? "with no job after" : "at", why.text);
        explain_login(conn, &why);
    }
    take_reset(conn, why.text, now);
}

/* The pool's own spelling of that host, or NULL when a redirect may not name it. */
static const char *allowed_host(const pool_config *pool, const char *host) {
    if (strcasecmp(host, pool->url.server.host) == 0)
        return pool->url.server.host;
    for (size_t i = 0; i < pool->redirect_host_count; i++) {
        if (strcasecmp(host, pool->redirect_hosts[i]) == 0)
            return pool->redirect_hosts[i];
    }
    return NULL;
}

/* It is no failure, but waits like one, so that two servers cannot pass the farm to and fro. */
static void redial(connection *conn, const char *reason, duration wait, instant now) {
    duration delay = take_back_off(conn, now);
    conn->dial_at = now + MAX(wait, delay);
    if (conn->job_count > 0)
        conn->resume_by = conn->dial_at + RESUME_TIMEOUT;
    error_set(&conn->reason, "%s", reason);
    log_info("pool %s: %s", conn->pool->name, conn->reason.text);
    hang_up(conn, conn->reason.text, now);
}

/* Anyone on the path to a pool without TLS can send one, and take the farm's work. */
static void redirect(connection *conn, const action *act, instant now) {
    const char *host = allowed_host(conn->pool, *act->text ? act->text : conn->server.host);
    char named[HOST_SIZE];
    if (!host) {
        faults_report(conn->hooks->faults, FAULT_POOL_REDIRECT_REFUSED, now,
                      "pool %s: refused a redirect to %s; if that host is the pool's, add it "
                      "to redirect_hosts",
                      conn->pool->name, connection_quote(conn, named, sizeof named, act->text));
        return;
    }
    text_copy(conn->server.host, sizeof conn->server.host, host);
    if (act->port > 0)
        conn->server.port = act->port;
    error why;
    error_set(&why, "following its redirect to %s:%u", host, conn->server.port);
    redial(conn, why.text, act->wait, now);
}

static void take_job(connection *conn, job_offer *offer, instant now) {
    if (conn->job_count == 0) {
        conn->live_since = now;
        conn->well_since = MIN(conn->well_since, now);
        conn->resume_by = conn->login.deadline = NEVER;
        log_info("pool %s (%s%s%s) has work for %s%s", conn->pool->name, conn->pool->url.text,
                 conn->pool->rig_in_user ? ", as " : "",
                 conn->pool->rig_in_user ? conn->worker : "", conn->pool->algorithm->name,
                 conn->dialect == &practice_dialect ? "; practice earns nothing" : "");
    } else if (offer->clean) {
        conn->block++;
    }
    end_oldest_jobs(conn, offer->clean ? conn->job_count : conn->job_count == MAX_LIVE_JOBS, now);
    job *added = job_new(offer, conn->pool, conn);
    offer->detail = NULL;
    job_note_block(added, &conn->reputation->blocks);
    conn->jobs[conn->job_count++] = added;
    conn->job_seen_at = now;
    log_debug("pool %s: %s", conn->pool->name, offer->clean ? "new block" : "refreshed job");
}

static void refuse_line(const connection *conn, const char *cause, instant now) {
    faults_report(conn->hooks->faults, FAULT_POOL_MALFORMED, now,
                  "pool %s: skipped a malformed line: %s", conn->pool->name, cause);
}

static void take_verdict(connection *conn, const action *act, instant now) {
    size_t at = 0;
    while (at < conn->awaited_count && act->request != OLDEST_REQUEST &&
           conn->awaited[at].request != act->request)
        at++;
    if (at == conn->awaited_count) {
        refuse_line(conn, "it judges a share that awaits no verdict", now);
        return;
    }
    void *receipt = conn->awaited[at].receipt;
    /* A share that a new block overtook may be refused in any words, and is nobody's fault. */
    bool is_excused = conn->awaited[at].block != conn->block || act->blameless ||
                      (act->late && !reputation_counts_late_refusal(
                                        conn->reputation, conn->awaited[at].sent_at, now));
    conn->awaited_count--;
    memmove(&conn->awaited[at], &conn->awaited[at + 1],
            (conn->awaited_count - at) * sizeof *conn->awaited);
    if (act->verdict == OUTCOME_REJECTED)
        faults_report(conn->hooks->faults, FAULT_POOL_REJECTED, now,
                      "pool %s rejected a verified share: %s", conn->pool->name, act->text);
    give_verdict(conn, receipt, act->verdict, act->text);
    if ((!is_excused || act->verdict == OUTCOME_ACCEPTED) &&
        begins_suspension(conn, act->verdict, act->text, now))
        fail(conn, conn->reputation->cause.text, now);
}

static void drop_for(connection *conn, fault kind, const char *reason, instant now) {
    faults_report(conn->hooks->faults, kind, now, "pool %s: %s", conn->pool->name, reason);
    fail(conn, reason, now);
}

static void give_up(connection *conn, const action *act, instant now) {
    if (act->wait > 0 && conn->pool->suspension > 0) {
        reputation_suspend(conn->reputation, act->text, now + act->wait);
        report_suspension(conn, now);
    }
    error why;
    error_set(&why, "%s", act->text);
    if (conn->login.deadline != NEVER)
        name_alternative(conn, &why);
    take_reset(conn, why.text, now);
}

static void carry_out(connection *conn, action *act, instant now) {
    switch (act->kind) {
    case ACTION_SEND:
        if (!conn->carrier->send_line(conn->channel, act->text))
            drop_for(conn, FAULT_POOL_BACKLOG, "it has stopped reading", now);
        break;
    case ACTION_LOGGED_IN:
        conn->login.deadline = NEVER;
        break;
    case ACTION_JOB:
        take_job(conn, &act->offer, now);
        break;
    case ACTION_VERDICT:
        take_verdict(conn, act, now);
        break;
    case ACTION_WAITING:
        if (conn->job_count == 0 && strcmp(conn->reason.text, act->text) != 0)
            log_debug("pool %s: %s", conn->pool->name, act->text);
        error_set(&conn->reason, "%s", act->text);
        break;
    case ACTION_MALFORMED:
        refuse_line(conn, act->text, now);
        break;
    case ACTION_NOTICE:
        log_info("pool %s says: %.500s", conn->pool->name, act->text);
        break;
    case ACTION_REDIRECT:
        redirect(conn, act, now);
        break;
    case ACTION_REDIAL:
        redial(conn, act->text, 0, now);
        break;
    case ACTION_FAIL:
        give_up(conn, act, now);
        break;
    }
}

static void carry_out_all(connection *conn, actions *list, instant now) {
    for (size_t i = 0; i < list->count && conn->phase == PHASE_OPEN; i++)
        carry_out(conn, &list->items[i], now);
    actions_clear(list);
}

/* For the caller to free. */
static char *user_of(const connection *conn) {
    const char *user = conn->pool->user;
    const char *gap = conn->pool->rig_in_user;
    return gap ? must_format("%.*s%s%s", (int)(gap - user), user, conn->worker,
                             gap + strlen(RIG_PLACEHOLDER))
               : must_copy(user);
}

void connection_opened(connection *conn, instant now) {
    conn->phase = PHASE_OPEN;
    conn->job_seen_at = conn->heard_at = now;
    conn->probed_at = NEVER;
    conn->login = (login_watch){.deadline = conn->dialect->probe ? now + LOGIN_TIMEOUT : NEVER,
                                .may_need_tls = conn->login.may_need_tls};
    error_set(&conn->reason, "connected, and waiting for its first job%s%s",
              conn->has_failed ? "; last time: " : "", conn->has_failed ? conn->reason.text : "");
    conn->has_failed = false;
    size_t kept = conn->dialect->kept_size;
    memset((char *)conn->dialect_state + kept, 0, conn->dialect->state_size - kept);
    actions list = {0};
    pool_config login = *conn->pool;
    login.user = user_of(conn);
    conn->dialect->open(conn->dialect_state, &login, now, &list);
    free(login.user);
    carry_out_all(conn, &list, now);
}

/* Any text that a line gives rise to may quote the pool, which may quote the login. */
static void mask_text(const connection *conn, action *act) {
    if (act->kind == ACTION_SEND || act->kind == ACTION_REDIRECT || !act->text || !*act->text)
        return;
    error shown;
    connection_quote(conn, shown.text,
                     act->kind == ACTION_VERDICT ? MAX_QUOTE_SIZE : sizeof shown.text, act->text);
    free(act->text);
    act->text = must_copy(shown.text);
}

static void take_line(connection *conn, instant now) {
    size_t size = conn->line_size;
    conn->line[size] = '\0';
    conn->line_size = 0;
    if (strspn(conn->line, " \t\r") == size)
        return;
    actions list = {0};
    conn->dialect->receive(conn->dialect_state, conn->line, size, now, &list);
    for (size_t i = 0; i < list.count; i++) {
        action *act = &list.items[i];
        if (act->kind == ACTION_MALFORMED || act->kind == ACTION_NOTICE)
            note_words(conn, act->kind == ACTION_NOTICE ? act->text : conn->line);
        else
            conn->login.may_need_tls = false;
        mask_text(conn, act);
    }
    carry_out_all(conn, &list, now);
}

void connection_received(connection *conn, const char *bytes, size_t size, instant now) {
    const char *end = bytes + size;
    conn->heard_at = now;
    conn->probed_at = NEVER;
    while (bytes < end && conn->phase == PHASE_OPEN) {
        const char *line_end = memchr(bytes, '\n', (size_t)(end - bytes));
        size_t part = (size_t)((line_end ? line_end : end) - bytes);
        if (part > MAX_POOL_LINE - conn->line_size) {
            drop_for(conn, FAULT_POOL_OVERSIZED, "it sent an oversized line, of more than 64 KiB",
                     now);
            return;
        }
        memcpy(conn->line + conn->line_size, bytes, part);
        conn->line_size += part;
        if (!line_end)
            return;
        bytes = line_end + 1;
        take_line(conn, now);
    }
}

static void dial(connection *conn, instant now) {
    if (conn->dialect == &practice_dialect) {
        connection_opened(conn, now);
        return;
    }
    pool_config dialled = *conn->pool;
    dialled.url.server = conn->server;
    conn->phase = PHASE_DIALLING;
    conn->channel = conn->carrier->dial(conn->carrier->context, &dialled, conn);
}

static void check_time_outs(connection *conn, instant now) {
    const pool_config *pool = conn->pool;
    error why;
    if (now - conn->job_seen_at >= pool->job_timeout) {
        error_set(&why, "it sent no job for %g s (job_timeout_seconds)",
                  (double)pool->job_timeout / SECOND);
    } else if (conn->awaited_count > 0 && now - conn->awaited[0].sent_at >= pool->submit_timeout) {
        error_set(&why, "it left a share unanswered for %g s (submit_timeout_seconds)",
                  (double)pool->submit_timeout / SECOND);
    } else if (now >= conn->login.deadline) {
        error_set(&why, "it left the login unanswered for %g s", (double)LOGIN_TIMEOUT / SECOND);
        explain_login(conn, &why);
    } else if (conn->probed_at != NEVER && now - conn->probed_at >= PROBE_TIMEOUT) {
        error_set(&why, "it stopped answering %.0f s ago", (double)(now - conn->heard_at) / SECOND);
    } else {
        return;
    }
    fail(conn, why.text, now);
}

static bool needs_probe(const connection *conn, instant now) {
    return conn->dialect->probe && conn->login.deadline == NEVER && conn->probed_at == NEVER &&
           now - conn->heard_at >= PROBE_AFTER;
}

/* A turn that it has missed, as in a suspension, is lost: all who missed one would dial at once. */
static bool may_dial(connection *conn, dial_pace *pace, instant now) {
    if (now < conn->dial_at)
        return false;
    if (pace && (!conn->has_turn || now - conn->dial_at > DIAL_BURST * DIAL_INTERVAL)) {
        conn->dial_at = MAX(pace->next, now - (DIAL_BURST - 1) * DIAL_INTERVAL);
        pace->next = conn->dial_at + DIAL_INTERVAL;
    }
    conn->has_turn = now < conn->dial_at;
    return !conn->has_turn;
}

void connection_tick(connection *conn, dial_pace *pace, instant now) {
    bool suspended = reputation_is_suspended(conn->reputation, now);
    if (suspended && conn->phase != PHASE_DOWN)
        fail(conn, conn->reputation->cause.text, now);
    if (now >= conn->resume_by)
        count_failure(conn);
    if (!suspended && conn->phase == PHASE_DOWN && may_dial(conn, pace, now))
        dial(conn, now);
    if (conn->phase == PHASE_OPEN && conn->dialect != &practice_dialect)
        check_time_outs(conn, now);
    if (conn->phase != PHASE_OPEN)
        return;
    actions list = {0};
    if (conn->dialect->tick)
        conn->dialect->tick(conn->dialect_state, now, &list);
    if (needs_probe(conn, now) && conn->dialect->probe(conn->dialect_state, &list))
        conn->probed_at = now;
    carry_out_all(conn, &list, now);
}

void connection_ask_difficulty(connection *conn, double difficulty, instant now) {
    const job *newest = connection_look(conn).job;
    if (!newest || !conn->dialect->ask_difficulty ||
        2 * target_difficulty(&newest->offer.target) > difficulty)
        return;
    actions list = {0};
    conn->dialect->ask_difficulty(conn->dialect_state, difficulty, now, &list);
    carry_out_all(conn, &list, now);
}

void connection_submit(connection *conn, const submission *share, void *receipt, instant now) {
    if (conn->awaited_count == MAX_AWAITED_VERDICTS) {
        give_verdict(conn, receipt, OUTCOME_UNANSWERED, "not sent: the pool is too far behind");
        drop_for(conn, FAULT_POOL_BACKLOG, "it has left 4096 shares unanswered", now);
        return;
    }
    uint32_t request = conn->next_request;
    conn->next_request = request < INT32_MAX ? request + 1 : FIRST_SUBMIT_REQUEST;
    conn->awaited[conn->awaited_count++] = (awaited_verdict){request, receipt, now, conn->block};
    actions list = {0};
    conn->dialect->submit(conn->dialect_state, share, request, &list);
    carry_out_all(conn, &list, now);
}

connection_view connection_look(const connection *conn) {
    return (connection_view){
        .job = conn->job_count > 0 ? conn->jobs[conn->job_count - 1] : NULL,
        .reason = conn->job_count > 0 ? "" : conn->reason.text,
        .changes = conn->changes,
        .failures = conn->failures,
        .live_since = conn->job_count > 0 ? conn->well_since : NEVER,
        .is_resuming = conn->resume_by != NEVER,
        .is_down = conn->phase == PHASE_DOWN,
    };
}
