#include "controller/alerts/checks.h"

#include <string.h>

#include "common/text.h"
#include "controller/farm/members.h"
#include "controller/market/draw.h"
#include "controller/model/hardware.h"
#include "controller/postgres/shipper.h"
#include "controller/work/baseline.h"
#include "controller/work/overload.h"

enum { REJECTIONS_TO_ALERT = 5 }; /* among RECENT_VERDICTS */

enum { MAX_DETAIL = 400 }; /* bytes of a list, and one more item */

typedef struct {
    condition_visitor *visit;
    void *context;
    instant since, now;
    const char *owner; /* of the rig or the pool in hand */
} check_round;

static void note(const check_round *run, condition what) {
    error shown;
    if (what.detail)
        what.detail = text_printable(shown.text, sizeof shown.text, what.detail);
    run->visit(run->context, &what, run->owner);
}

static void check_pool(const check_round *run, const market *m, const pool *p) {
    const char *name = p->config->name;
    int rejections = __builtin_popcount(p->reputation->recent);
    bool rejecting = rejections >= REJECTIONS_TO_ALERT;
    bool suspended = reputation_is_suspended(p->reputation, run->now);
    if (rejecting) {
        error detail;
        error_set(&detail, "it rejected %d of its latest shares", rejections);
        note(run, (condition){ALERT_POOL_REJECTING, .pool = name,
                              .detail = suspended ? p->reputation->cause.text : detail.text});
    }
    error loss;
    if (overload_describe(p, &loss))
        note(run, (condition){ALERT_POOL_TOO_EASY, .pool = name, .detail = loss.text});
    const char *problem = market_problem(m, p->config);
    if (problem && market_price(m, p->config).per == 0)
        note(run, (condition){ALERT_POOL_UNPRICED, .pool = name, .detail = problem});
    if (p->health == POOL_DOWN && !(rejecting && suspended))
        note(run, (condition){ALERT_POOL_DOWN, .pool = name,
                              .detail = connection_look(p->connections[0]).reason});
}

static void check_rate(const check_round *run, const char *name, const gpu *g) {
    baseline_rates rates = baseline_of(g);
    bool of_model = baseline_is_behind(g, rates.model);
    if (!of_model && !baseline_is_behind(g, rates.last_week))
        return;
    error detail;
    error_set(&detail, "it runs at %.0f %% of %s",
              100 * g->work->claimed_rate / (of_model ? rates.model : rates.last_week),
              of_model ? "its model's rate" : "its rate in the last week");
    note(run, (condition){ALERT_GPU_BEHIND, name, g->id, .detail = detail.text});
}

static void check_gpu(const check_round *run, const char *name, const gpu *g) {
    bool failed = gpu_is_failing(g);
    bool hot = g->state == GPU_HOT;
    if (g->settings.disabled)
        return;
    if (!g->present) {
        note(run,
             (condition){ALERT_GPU_MISSING, name, g->id, .detail = *g->reason ? g->reason : NULL});
        return;
    }
    if (failed || g->failed_at >= run->since)
        note(run, (condition){ALERT_GPU_FAILED, name, g->id, .detail = failed ? g->reason : NULL});
    if (hot || g->hot_at >= run->since)
        note(run, (condition){ALERT_GPU_HOT, name, g->id, .detail = hot ? g->reason : NULL});
    if (g->quarantined != 0 || g->wrong_at >= run->since)
        note(run, (condition){ALERT_GPU_WRONG, name, g->id,
                              .detail = g->quarantined ? "it is quarantined for false proofs"
                                                       : "it sent a false proof"});
    if (!hardware_is_tuning(g) && (hardware_is_unapplied(g) || hardware_steps_back(g) > 0))
        note(run, (condition){ALERT_GPU_SETTINGS, name, g->id, .detail = hardware_reason(g)});
    if (fee_evasion(&g->work->fee))
        note(run,
             (condition){ALERT_GPU_DODGING_FEE, name, g->id, .detail = fee_evasion(&g->work->fee)});
    if (g->work->slowness.suspected)
        note(run,
             (condition){ALERT_GPU_SLOW, name, g->id, .detail = "it proves less than it claims"});
    check_rate(run, name, g);
}

static void check_rig(const check_round *run, const farm_state *farm, const rig *r) {
    const char *name = r->record.name;
    if (r->revoked)
        return;
    if (!r->connected) {
        if (!members_lives_elsewhere(farm, r))
            note(run, (condition){ALERT_RIG_OFFLINE, .rig = name});
        return;
    }
    if (r->withholding.suspected)
        note(run, (condition){ALERT_RIG_WITHHOLDING, name,
                              .detail = "too few of its solutions meet the pool's target"});
    for (size_t i = 0; i < r->gpu_count; i++)
        check_gpu(run, name, r->gpus[i]);
}

static void check_orders(const check_round *run, const farm_view *farm) {
    const farm_state *state = farm->state;
    error detail = {""};
    peer_health peer;
    for (size_t i = 0; peers_get_health(farm->peers, i, &peer); i++) {
        if (peer.failure)
            error_set(&detail, "%s%s%s: %s", detail.text, *detail.text ? "; " : "", peer.address,
                      peer.failure);
    }
    bool has_waited = run->now >= state->awaits_peers_until;
    if (*detail.text && has_waited)
        note(run, (condition){ALERT_PEER_UNREACHABLE, .detail = detail.text});
    if (*state->hold.text && has_waited)
        note(run, (condition){ALERT_NOT_LEASING, .detail = state->hold.text});
    *detail.text = '\0';
    for (size_t i = 0; i < state->pauses.count && strlen(detail.text) < MAX_DETAIL; i++) {
        const rule *it = &state->pauses.items[i];
        if (!rule_time(it, "until") && clock_unix_time() - rule_time(it, "since") >= DAY)
            error_set(&detail, "%s%s%s", detail.text, *detail.text ? "; " : "",
                      rule_describe(it, &state->roster, &(error){0}));
    }
    if (*detail.text)
        note(run, (condition){ALERT_PAUSE_STANDING, .detail = detail.text});
}

static void check_cap(const check_round *run, const farm_view *farm) {
    const double cap = farm->state->cap.watts;
    const farm_draw draw = cap > 0 ? draw_of_farm(farm->roster, farm->market) : (farm_draw){0};
    error detail;
    error_set(&detail, "%.2f kW against %.9g kW", draw_total(&draw) / 1000, cap / 1000);
    if (draw_exceeds(&draw, cap))
        note(run, (condition){ALERT_CAP_EXCEEDED, .detail = detail.text});
}

void check_farm(const farm_view *farm, instant since, instant now, condition_visitor *visit,
                void *context) {
    check_round run = {visit, context, since, now, .owner = ""};
    const char *alarm = ledger_get_health(farm->ledger).alarm;
    if (alarm)
        note(&run, (condition){ALERT_LEDGER_FAILING, .detail = alarm});
    const char *low = ledger_get_health(farm->ledger).space.low;
    if (low)
        note(&run, (condition){ALERT_LEDGER_SPACE_LOW, .detail = low});
    shipper_health shipping = shipper_get_health(farm->shipper);
    if (shipping.failing)
        note(&run, (condition){ALERT_POSTGRES_FAILING, .detail = shipping.cause.text});
    check_orders(&run, farm);
    check_cap(&run, farm);
    const config *cfg = farm->pools->config;
    for (size_t i = 0; i < config_farm_pool_count(cfg); i++)
        check_pool(&run, farm->market, &farm->pools->items[i]);
    for (size_t i = 0; i < cfg->owner_count; i++) {
        run.owner = cfg->owners[i].name;
        for (size_t k = 0; k < cfg->owners[i].pool_count; k++)
            check_pool(&run, farm->market, &farm->pools->items[cfg->owners[i].first_pool + k]);
    }
    const roster *all = farm->roster;
    for (size_t i = 0; i < all->count; i++) {
        run.owner = all->rigs[i]->record.owner;
        check_rig(&run, farm->state, all->rigs[i]);
    }
}
