#include "controller/alerts/survey.h"

#include "common/text.h"
#include "controller/farm/baseline.h"
#include "controller/postgres/shipper.h"
#include "controller/work/overload.h"

enum { REJECTIONS_TO_ALERT = 5 }; /* among RECENT_VERDICTS */

typedef struct {
    alerts *alerts;
    faults *faults;
    instant since, now;
} survey;

static void note(const survey *s, condition what) {
    error shown;
    if (what.detail)
        what.detail = text_printable(shown.text, sizeof shown.text, what.detail);
    if (!alerts_note(s->alerts, &what, s->now))
        faults_report(s->faults, FAULT_ALERT_BACKLOG, s->now,
                      "alerts follow %d conditions, which is their limit; a further %s goes untold",
                      MOST_CONDITIONS, alert_kind_name(what.kind));
}

static void survey_pool(const survey *s, const pool *p) {
    const char *name = p->config->name;
    int rejections = __builtin_popcount(p->standing->recent);
    bool rejecting = rejections >= REJECTIONS_TO_ALERT;
    bool suspended = standing_is_suspended(p->standing, s->now);
    if (rejecting) {
        error detail;
        error_set(&detail, "it rejected %d of its latest shares", rejections);
        note(s, (condition){ALERT_POOL_REJECTING, .pool = name,
                            .detail = suspended ? p->standing->cause.text : detail.text});
    }
    error loss;
    if (overload_describe(p, &loss))
        note(s, (condition){ALERT_POOL_TOO_EASY, .pool = name, .detail = loss.text});
    if (p->health == POOL_DOWN && !(rejecting && suspended))
        note(s, (condition){ALERT_POOL_DOWN, .pool = name,
                            .detail = connection_look(p->connections[0]).reason});
}

static void survey_rate(const survey *s, const char *name, const gpu *g) {
    usual_rates usual = yardstick_of(g);
    bool of_model = yardstick_is_behind(g, usual.model);
    if (!of_model && !yardstick_is_behind(g, usual.last_week))
        return;
    error detail;
    error_set(&detail, "it runs at %.0f %% of %s",
              100 * g->seat.claimed_rate / (of_model ? usual.model : usual.last_week),
              of_model ? "its model's rate" : "its rate in the last week");
    note(s, (condition){ALERT_GPU_BEHIND, name, g->id, .detail = detail.text});
}

static void survey_gpu(const survey *s, const char *name, const gpu *g) {
    bool failed = gpu_is_failing(g);
    bool hot = g->state == WIRE__DEVICE_STATE__HOT;
    if (g->settings.disabled)
        return;
    if (!g->present) {
        note(s,
             (condition){ALERT_GPU_MISSING, name, g->id, .detail = *g->reason ? g->reason : NULL});
        return;
    }
    if (failed || g->failed_at >= s->since)
        note(s, (condition){ALERT_GPU_FAILED, name, g->id, .detail = failed ? g->reason : NULL});
    if (hot || g->hot_at >= s->since)
        note(s, (condition){ALERT_GPU_HOT, name, g->id, .detail = hot ? g->reason : NULL});
    if (g->quarantined != 0 || g->wrong_at >= s->since)
        note(s, (condition){ALERT_GPU_WRONG, name, g->id,
                            .detail = g->quarantined ? "it is quarantined for false proofs"
                                                     : "it sent a false proof"});
    if (fee_suspicion(&g->seat.fee))
        note(s, (condition){ALERT_GPU_DODGING_FEE, name, g->id,
                            .detail = fee_suspicion(&g->seat.fee)});
    if (g->suspicion.slow)
        note(s,
             (condition){ALERT_GPU_SLOW, name, g->id, .detail = "it proves less than it claims"});
    survey_rate(s, name, g);
}

static void survey_rig(const survey *s, const rig *r) {
    const char *name = r->record.name;
    if (r->revoked)
        return;
    if (!r->connected) {
        note(s, (condition){ALERT_RIG_OFFLINE, .rig = name});
        return;
    }
    if (r->withholding.suspected)
        note(s, (condition){ALERT_RIG_WITHHOLDING, name,
                            .detail = "too few of its finds meet the pool's target"});
    for (size_t i = 0; i < r->gpu_count; i++)
        survey_gpu(s, name, r->gpus[i]);
}

void survey_farm(const intake *in, alerts *a, instant since, instant now) {
    const survey s = {a, in->faults, since, now};
    const char *alarm = ledger_get_health(in->ledger).alarm;
    if (alarm)
        note(&s, (condition){ALERT_LEDGER_FAILING, .detail = alarm});
    const char *low = ledger_get_health(in->ledger).space.low;
    if (low)
        note(&s, (condition){ALERT_LEDGER_SPACE_LOW, .detail = low});
    shipper_health shipping = shipper_get_health(in->shipper);
    if (shipping.failing)
        note(&s, (condition){ALERT_POSTGRES_FAILING, .detail = shipping.cause.text});
    for (size_t i = 0; i < in->pools->count; i++)
        survey_pool(&s, &in->pools->items[i]);
    const roster *all = fleet_roster(in->fleet);
    for (size_t i = 0; i < all->count; i++)
        survey_rig(&s, all->rigs[i]);
}
