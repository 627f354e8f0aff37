#include "ctl/status_text.h"

#include <string.h>

#include "common/memory.h"
#include "common/number.h"
#include "controller/config/selector.h"
#include "controller/http/client.h"
#include "controller/reports/listing.h"
#include "ctl/commands.h"

enum { MAX_GPUS_OF_A_SMALL_FARM = 100, MAX_TROUBLES_LISTED = 50 };

static double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static bool flag_at(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static void add_share_count(text_table *t, const json_t *owner, const char *outcome) {
    table_add(t, "%.0f", number_at(json_object_get(owner, "shares"), outcome));
}

static const char *pool_state(const json_t *pool) {
    if (flag_at(pool, "active"))
        return "active";
    if (flag_at(pool, "recovering"))
        return "recovering";
    if (flag_at(pool, "suspended"))
        return "suspended";
    return flag_at(pool, "healthy") ? "ready" : "down";
}

static void print_pools(const json_t *pools, FILE *out) {
    text_table *t = table_new("lllrrrrl");
    TABLE_ADD_TEXTS(t, "POOL", "STATE", "ALGORITHM", "GPUS", "ACCEPTED", "REJECTED", "STALE", "");
    for (size_t i = 0; i < json_array_size(pools); i++) {
        const json_t *pool = json_array_get(pools, i);
        TABLE_ADD_TEXTS(t, text_at(pool, "name"), pool_state(pool), text_at(pool, "algorithm"));
        table_add(t, "%.0f", number_at(pool, "gpus"));
        add_share_count(t, pool, "accepted");
        add_share_count(t, pool, "rejected");
        add_share_count(t, pool, "stale");
        const char *reason =
            flag_at(pool, "earns_nothing") ? "practice: it earns nothing" : text_at(pool, "reason");
        const char *price = text_at(pool, "price_problem");
        table_add(t, "%s%s%s", reason, *reason && *price ? "; " : "", price);
    }
    table_finish(t, out);
}

static void add_rate(text_table *t, const json_t *device, const char *key) {
    char text[NUMBER_TEXT_SIZE];
    double rate = number_at(device, key);
    table_add(t, "%s", rate > 0 ? number_format_rate(rate, text_at(device, "unit"), text) : "-");
}

/* As percentages of the proved rate, which take less room than two more rates. */
static void add_interval(text_table *t, const json_t *device) {
    double rate = number_at(device, "rate_verified");
    double above = rate > 0 ? 100 * (number_at(device, "rate_verified_high") / rate - 1) : 0;
    if (above > 0 && above < 1000)
        table_add(t, "-%.0f/+%.0f%%", 100 * (1 - number_at(device, "rate_verified_low") / rate),
                  above);
    else
        table_add(t, "-");
}

static void add_detection(text_table *t, const json_t *device) {
    double minutes = number_at(device, "slow_detection_seconds") / 60;
    if (minutes <= 0)
        table_add(t, "-");
    else
        table_add(t, "%.0f %s", minutes < 120 ? minutes : minutes / 60,
                  minutes < 120 ? "min" : "h");
}

static bool has_condition(const json_t *device, const char *name) {
    const json_t *conditions = json_object_get(device, "conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const char *each = json_string_value(json_array_get(conditions, i));
        if (each && strcmp(each, name) == 0)
            return true;
    }
    return false;
}

static const char *remark_on(const json_t *device) {
    if (*text_at(device, "reason"))
        return text_at(device, "reason");
    if (has_condition(device, "dodges_fee"))
        return "it seems to DODGE ITS FEE; see the log";
    if (has_condition(device, "settings_unapplied") || has_condition(device, "stepped_back"))
        return text_at(json_object_get(device, "hardware"), "reason");
    if (has_condition(device, "slow"))
        return "SLOW: it proves less than it claims";
    if (has_condition(device, "below_last_week"))
        return "slower than in its last week";
    if (has_condition(device, "below_model"))
        return "slower than the others of its model";
    if (flag_at(device, "pays_fee"))
        return "mining its owner's fee";
    return flag_at(device, "hardened") ? "the pool's target is too easy, and is hardened" : "";
}

static void add_remark(text_table *t, const json_t *device) {
    enum { NOTICE_DAYS = 180 };
    const json_t *built = json_object_get(device, "built_percent");
    const json_t *fit = json_object_get(device, "fits_until");
    const char *remark = remark_on(device), *outgrown = text_at(device, "outgrown");
    double days = number_at(fit, "in_seconds") / 86400;
    if (json_is_number(built))
        table_add(t, "%s, %.0f %%", remark, json_number_value(built));
    else if (!*remark && json_is_object(fit) && days < NOTICE_DAYS)
        table_add(t, "its pool's dataset outgrows it in about %.*f days%s%s", days < 2, days,
                  *outgrown ? "; " : "", outgrown);
    else if (*outgrown)
        table_add(t, "%s%s%s", remark, *remark ? "; " : "", outgrown);
    else
        table_add(t, "%s", *remark ? remark : text_at(device, "routing"));
}

static const char *rig_state(const json_t *rig) {
    if (flag_at(rig, "revoked"))
        return "revoked";
    return flag_at(rig, "connected") ? "connected" : "offline";
}

static void add_reading(text_table *t, const json_t *device, const char *name, const char *unit) {
    const json_t *value = json_object_get(json_object_get(device, "sensors"), name);
    if (json_is_number(value))
        table_add(t, "%.0f %s", json_number_value(value), unit);
    else
        table_add(t, "-");
}

static void add_device(text_table *t, const json_t *rig, const json_t *device) {
    table_add(t, "%s", text_at(rig, "name"));
    table_add(t, "%s", text_at(device, "id"));
    table_add(t, "%.28s", text_at(device, "model"));
    table_add(t, "%s", flag_at(rig, "revoked") ? "revoked" : text_at(device, "state"));
    table_add(t, "%s", text_at(device, "pool"));
    add_rate(t, device, "rate_claimed");
    add_rate(t, device, "rate_verified");
    add_interval(t, device);
    add_detection(t, device);
    add_reading(t, device, "temperature_celsius", "C");
    add_reading(t, device, "power_watts", "W");
    add_share_count(t, device, "accepted");
    add_share_count(t, device, "invalid");
    add_remark(t, device);
}

typedef enum { ALL_GPUS, TROUBLED_GPUS, OTHER_GPUS } gpu_choice;

static bool is_chosen(gpu_choice choice, const json_t *rig, const json_t *device) {
    static const char *const troubles[] = {"failed", "hung",    "set_aside", "quarantined",
                                           "hot",    "missing", "offline"};
    bool troubled = json_array_size(json_object_get(device, "conditions")) > 0;
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        troubled |= strcmp(text_at(device, "state"), troubles[i]) == 0;
    return choice == ALL_GPUS ||
           (choice == TROUBLED_GPUS) == (troubled && !flag_at(rig, "revoked"));
}

/* Counts the chosen GPUs in `seen`, and adds them while that is below `most`. */
static void add_devices(text_table *t, const json_t *rigs, gpu_choice choice, size_t most,
                        size_t *seen) {
    for (size_t i = 0; i < json_array_size(rigs); i++) {
        const json_t *rig = json_array_get(rigs, i);
        json_t *devices = json_object_get(rig, "devices");
        const char *absence = flag_at(rig, "connected") ? "no devices" : "offline";
        const char *since = text_at(rig, "offline_since");
        /* Where room is short, a rig that is off takes one line. */
        bool by_gpu =
            json_array_size(devices) > 0 && (choice == ALL_GPUS || flag_at(rig, "connected"));
        devices = by_gpu ? json_incref(devices)
                         : json_pack("[{ss so}]", "state", absence, "reason",
                                     json_sprintf(*since ? "since %.19sZ" : "%s", since));
        for (size_t k = 0; k < json_array_size(devices); k++) {
            const json_t *device = json_array_get(devices, k);
            if (is_chosen(choice, rig, device) && (*seen)++ < most)
                add_device(t, rig, device);
        }
        json_decref(devices);
    }
}

static void print_peers(const json_t *farm, FILE *out) {
    const json_t *peers = json_object_get(farm, "peers");
    for (size_t i = 0; i < json_array_size(peers); i++) {
        const json_t *each = json_array_get(peers, i);
        const char *state = flag_at(each, "caught_up") ? "has the same orders" : "is catching up";
        if (flag_at(each, "connected"))
            fprintf(out, "Peer %s, partition %s, %s.\n", text_at(each, "address"),
                    text_at(each, "partition"), state);
        else
            fprintf(out, "Peer %s is OUT OF REACH: %s\n", text_at(each, "address"),
                    text_at(each, "reason"));
    }
    if (*text_at(farm, "not_leasing"))
        fprintf(out, "ALARM: no work is leased: %s\n", text_at(farm, "not_leasing"));
}

/* Lists the counts above 0, and returns whether there was one. */
static bool print_counts(const char *title, json_t *counts, FILE *out) {
    const char *name = NULL;
    json_t *count = NULL;
    bool any = false;
    json_object_foreach(counts, name, count) {
        if (json_number_value(count) > 0) {
            fprintf(out, "%s%.0f %s", any ? ", " : title, json_number_value(count), name);
            any = true;
        }
    }
    if (any)
        fputc('\n', out);
    return any;
}

static void add_to(json_t *sums, const char *key, double value) {
    json_object_set_new(sums, key, json_real(number_at(sums, key) + value));
}

static void print_summary(const json_t *rigs, FILE *out) {
    json_t *rig_states = json_object();
    json_t *gpu_states = json_object();
    json_t *rates = json_object();
    for (size_t i = 0; i < json_array_size(rigs); i++) {
        const json_t *rig = json_array_get(rigs, i);
        const json_t *devices = json_object_get(rig, "devices");
        add_to(rig_states, rig_state(rig), 1);
        for (size_t k = 0; k < json_array_size(devices); k++) {
            const json_t *device = json_array_get(devices, k);
            const char *name = text_at(device, "algorithm");
            add_to(gpu_states, text_at(device, "health"), 1);
            if (!*name)
                continue;
            if (!json_object_get(rates, name))
                json_object_set_new(rates, name,
                                    json_pack("{ss}", "unit", text_at(device, "unit")));
            add_to(json_object_get(rates, name), "claimed", number_at(device, "rate_claimed"));
            add_to(json_object_get(rates, name), "verified", number_at(device, "rate_verified"));
        }
    }
    print_counts("Rigs: ", rig_states, out);
    print_counts("GPUs: ", gpu_states, out);
    for (void *at = json_object_iter(rates); at; at = json_object_iter_next(rates, at)) {
        const json_t *sum = json_object_iter_value(at);
        char texts[2][NUMBER_TEXT_SIZE];
        fprintf(out, "%s: %s verified, %s claimed\n", json_object_iter_key(at),
                number_format_rate(number_at(sum, "verified"), text_at(sum, "unit"), texts[0]),
                number_format_rate(number_at(sum, "claimed"), text_at(sum, "unit"), texts[1]));
    }
    json_decref(rig_states);
    json_decref(gpu_states);
    json_decref(rates);
}

static size_t count_devices(const json_t *rigs, gpu_choice choice) {
    size_t seen = 0;
    add_devices(NULL, rigs, choice, 0, &seen);
    return seen;
}

/* With a bound, those in trouble come first. */
static void print_rigs(const json_t *rigs, size_t most, bool only_trouble, FILE *out) {
    text_table *t = table_new("lllllrrrrrrrrl");
    TABLE_ADD_TEXTS(t, "RIG", "DEVICE", "MODEL", "STATE", "POOL", "CLAIMED", "VERIFIED", "LUCK",
                    "CHECK", "TEMP", "POWER", "ACCEPTED", "INVALID", "");
    size_t seen = 0;
    add_devices(t, rigs, most == SIZE_MAX ? ALL_GPUS : TROUBLED_GPUS, most, &seen);
    size_t troubled = seen;
    if (most != SIZE_MAX && !only_trouble)
        add_devices(t, rigs, OTHER_GPUS, most, &seen);
    table_finish(t, out);
    if (only_trouble && seen > most)
        fprintf(out, "and %zu more in trouble\n", seen - most);
    else if (seen > most)
        fprintf(out, "and %zu more, %zu of them in trouble\n", seen - most,
                troubled > most ? troubled - most : 0);
}

/* Those of its GPUs, each once. */
static const char *drivers_of(const json_t *rig, error *list) {
    const json_t *devices = json_object_get(rig, "devices");
    *list = (error){""};
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const char *driver = text_at(json_array_get(devices, i), "driver");
        if (!strstr(list->text, driver))
            error_set(list, "%s%s%s", list->text, *list->text ? ", " : "", driver);
    }
    return list->text;
}

/* A line for the connected rigs that have the same agent and drivers. */
static void print_versions(const json_t *rigs, FILE *out) {
    enum { MAX_NAMED = 8 };
    json_t *kinds = json_object();
    for (size_t i = 0; i < json_array_size(rigs); i++) {
        const json_t *rig = json_array_get(rigs, i);
        error drivers;
        error kind;
        if (!flag_at(rig, "connected"))
            continue;
        drivers_of(rig, &drivers);
        if (strcmp(text_at(rig, "kind"), "stratum") == 0)
            error_set(&kind, "Miner %s, protocol %s", text_at(rig, "user_agent"), drivers.text);
        else
            error_set(&kind, "Agent %s%s%s", text_at(rig, "agent_version"),
                      *drivers.text ? ", driver " : "", drivers.text);
        if (!json_object_get(kinds, kind.text))
            json_object_set_new_nocheck(kinds, kind.text, json_array());
        json_array_append(json_object_get(kinds, kind.text), json_object_get(rig, "name"));
    }
    for (void *at = json_object_iter(kinds); at; at = json_object_iter_next(kinds, at)) {
        const json_t *names = json_object_iter_value(at);
        fprintf(out, "%s:", json_object_iter_key(at));
        for (size_t i = 0; i < json_array_size(names) && i < MAX_NAMED; i++)
            fprintf(out, "%s %s", i ? "," : "", json_string_value(json_array_get(names, i)));
        if (json_array_size(names) > MAX_NAMED)
            fprintf(out, " and %zu more", json_array_size(names) - MAX_NAMED);
        fputc('\n', out);
    }
    json_decref(kinds);
}

static void print_notices(const json_t *rigs, FILE *out) {
    for (size_t i = 0; i < json_array_size(rigs); i++) {
        const json_t *rig = json_array_get(rigs, i);
        if (json_array_size(json_object_get(rig, "applicants")) > 0)
            fprintf(out, "A new key asks for the name %s; see 'rookeryctl rig list'.\n",
                    text_at(rig, "name"));
        if (flag_at(rig, "withholds"))
            fprintf(out, "Rig %s seems to WITHHOLD SHARES; check what it runs.\n",
                    text_at(rig, "name"));
    }
}

/* `what` is "reason" or "pool". */
static void print_rules(const json_t *rules, const char *title, const char *what, FILE *out) {
    enum { MAX_SHOWN = 10 };
    size_t count = json_array_size(rules);
    for (size_t i = 0; i < count && i < MAX_SHOWN; i++) {
        const json_t *each = json_array_get(rules, i);
        const char *until = text_at(each, "until");
        error which;
        fprintf(out, "%s%s since %.19sZ%s%.19s%s: %s%s%s\n", title,
                flag_at(each, "scheduled") ? " by the schedule" : "", text_at(each, "since"),
                *until ? " until " : "", until, *until ? "Z" : "", selector_describe(each, &which),
                *text_at(each, what) ? ": " : "", text_at(each, what));
    }
    if (count > MAX_SHOWN)
        fprintf(out, "and %zu more, which --json lists\n", count - MAX_SHOWN);
}

static void print_power(const json_t *power, FILE *out) {
    const json_t *cap = json_object_get(power, "cap");
    const char *until = text_at(cap, "until");
    fprintf(out, "Power: %.2f kW", number_at(power, "kw"));
    if (number_at(power, "gpus_without_sensor") > 0)
        fprintf(out, "; GPUs without a sensor: %.0f", number_at(power, "gpus_without_sensor"));
    if (json_is_object(cap) && number_at(power, "unmetered_kw") > 0)
        fprintf(out, ", which count for %.2f kW more", number_at(power, "unmetered_kw"));
    fputc('\n', out);
    if (json_is_object(cap))
        fprintf(out,
                "Capped at %.9g kW by %s%s%.19s%s%s; GPUs at a lower limit: %.0f, paused: %.0f\n",
                number_at(cap, "kw"), text_at(cap, "set_by"), *until ? " until " : "", until,
                *until ? "Z" : "", flag_at(cap, "exceeded") ? ", and OVER IT" : "",
                number_at(cap, "gpus_limited"), number_at(cap, "gpus_paused"));
}

static void print_farm(const json_t *farm, size_t max_gpus, bool only_trouble, FILE *out) {
    const json_t *rigs = json_object_get(farm, "rigs");
    bool is_large = count_devices(rigs, ALL_GPUS) > MAX_GPUS_OF_A_SMALL_FARM;
    long seconds = (long)number_at(farm, "uptime_seconds");
    fprintf(out, "Rookery %s, partition %s, up for %ld:%02ld:%02ld\n\n", text_at(farm, "version"),
            text_at(farm, "partition"), seconds / 3600, seconds / 60 % 60, seconds % 60);
    print_pools(json_object_get(farm, "pools"), out);
    fputc('\n', out);
    if (is_large) {
        print_summary(rigs, out);
        fputc('\n', out);
    }
    if (json_array_size(rigs) == 0)
        fputs(json_object_get(farm, "which") ? "No rig matches.\n" : "No rig has joined yet.\n",
              out);
    else if (!only_trouble || count_devices(rigs, TROUBLED_GPUS) > 0)
        print_rigs(rigs, max_gpus, only_trouble, out);
    if (only_trouble)
        fputs("Only what is wrong is listed; --all, or --rig PATTERN, shows the rest.\n", out);
    fputc('\n', out);
    if (max_gpus == SIZE_MAX || only_trouble)
        print_versions(rigs, out);
    if (json_array_size(rigs) > 0 && json_object_get(farm, "power"))
        print_power(json_object_get(farm, "power"), out);
    print_peers(farm, out);
    print_rules(json_object_get(farm, "pauses"), "Paused", "reason", out);
    print_rules(json_object_get(farm, "assignments"), "Assigned to a pool", "pool", out);
    print_notices(rigs, out);
    if (!print_counts("Shares since the start: ", json_object_get(farm, "shares"), out))
        fputs("No shares since the start.\n", out);
    print_counts("Faults (the log has their causes): ", json_object_get(farm, "faults"), out);
    const json_t *ledger = json_object_get(farm, "ledger");
    if (*text_at(ledger, "alarm"))
        fprintf(out, "ALARM: the ledger is behind, with %.0f changes in memory: %s\n",
                number_at(ledger, "waiting"), text_at(ledger, "alarm"));
    if (number_at(ledger, "lost") > 0)
        fprintf(out, "ALARM: the ledger has lost %.0f rows\n", number_at(ledger, "lost"));
    if (*text_at(ledger, "space_low"))
        fprintf(out, "ALARM: the ledger is short of room: %s\n", text_at(ledger, "space_low"));
    const json_t *shipping = json_object_get(farm, "postgres");
    if (*text_at(shipping, "alarm"))
        fprintf(out, "ALARM: PostgreSQL is %.0f s behind the ledger: %s\n",
                number_at(shipping, "behind_seconds"), text_at(shipping, "alarm"));
}

void status_print_worst(const json_t *farm, size_t max_gpus, FILE *out) {
    print_farm(farm, max_gpus, false, out);
}

void status_print_all(const json_t *farm, FILE *out) {
    print_farm(farm, SIZE_MAX, false, out);
}

void status_print(const json_t *farm, FILE *out) {
    bool is_large =
        count_devices(json_object_get(farm, "rigs"), ALL_GPUS) > MAX_GPUS_OF_A_SMALL_FARM;
    print_farm(farm, is_large ? MAX_TROUBLES_LISTED : SIZE_MAX, is_large, out);
}

static void add_key(text_table *t, const json_t *rig, const json_t *holder, const char *state) {
    TABLE_ADD_TEXTS(t, text_at(rig, "name"), state, text_at(holder, "owner"),
                    text_at(holder, "key"), text_at(holder, "address"),
                    holder == rig ? text_at(rig, "agent_version") : "",
                    drivers_of(holder, &(error){""}));
}

void status_print_roster(const json_t *farm, FILE *out) {
    const json_t *rigs = json_object_get(farm, "rigs");
    text_table *t = table_new("lllllll");
    TABLE_ADD_TEXTS(t, "RIG", "STATE", "OWNER", "KEY", "ADDRESS", "AGENT", "DRIVER");
    for (size_t i = 0; i < json_array_size(rigs); i++) {
        const json_t *rig = json_array_get(rigs, i);
        const json_t *pending_keys = json_object_get(rig, "applicants");
        add_key(t, rig, rig, rig_state(rig));
        for (size_t k = 0; k < json_array_size(pending_keys); k++)
            add_key(t, rig, json_array_get(pending_keys, k), "waits for 'rig replace'");
    }
    table_finish(t, out);
}

void status_print_json(const json_t *part, FILE *out) {
    json_dumpf(part, out, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    fputc('\n', out);
}

json_t *status_fetch(const char *state_dir, const char *route, error *err) {
    json_t *farm = client_get(state_dir, route, err);
    listing_sort(json_object_get(farm, "rigs"), "name");
    return farm;
}

int status_show(const char *state_dir, const char *route, status_printer *print) {
    error err;
    json_t *farm = status_fetch(state_dir, route, &err);
    if (!farm)
        return ctl_fail(err.text);
    print(farm, stdout);
    json_decref(farm);
    return EXIT_DONE;
}
