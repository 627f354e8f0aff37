/* The dialects of KawPow, Ethash, Ergo and Conflux: published exchanges, what real servers differ
 * in, and each pool's side against its miner's side. */
#include "tests/unit/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/hex.h"
#include "common/memory.h"
#include "controller/model/target.h"
#include "controller/stratum/dataset_job.h"
#include "tests/unit/controller/stage.h"

#define ZEROS "0000000000000000000000000000000000000000000000000000000000000000"
#define HASH "fc12eb20c58158071c956316cdcd12a22dd8bf126ac4aee559f0ffe4df11f279"
#define SEED_1 "290decd9548b62a8d60345a988386fc84ba6bc95484008f6362f93160ef3e563"
#define NOTIFY "{\"id\":null,\"method\":\"mining.notify\",\"params\":"
#define DIFFICULTY "{\"id\":null,\"method\":\"mining.set_difficulty\",\"params\":[%s]}"
#define ETH_JOB "{\"id\":%d,\"result\":[\"0x%064x\",\"0x%s\",\"0x%s\"%s]}"

/* Logged in, where that takes any answer. */
static stage *open_pool(const char *protocol, const char *algorithm_name, const char *prefix) {
    pool_config settings = stage_settings(protocol, algorithm_name);
    stage *s = stage_open(&settings);
    if (prefix)
        stage_log_in(s, stage_line_of(s, 0, 0), prefix, 0);
    else
        stage_say(s, stage_line_of(s, 0, 0), "{\"id\":1,\"result\":true}");
    return s;
}

static void assert_target(const u256 *target, const char *digits) {
    char text[U256_TEXT_SIZE];
    u256_format(target, text);
    assert_string_equal(text + strspn(text, "0"), digits);
}

static const char *reason_of(const stage *s) {
    return connection_look(s->pools.items[0].connections[0]).reason;
}

/* Ravencoin's block 1,220,400. */
static void a_kawpow_job_has_its_height_and_both_targets(void **state) {
    (void)state;
    stage *s = open_pool("kawpow", "kawpow", "504c");
    stage_line *line = stage_line_of(s, 0, 0);
    epoch e =
        s->pool_configs[0].algorithm->dataset->epoch_at(s->pool_configs[0].algorithm, 1220400);
    u256 seed;
    char text[U256_TEXT_SIZE];
    epoch_seed(&e, seed.bytes);
    assert_contains(u256_format(&seed, text), "a92afa47");
    stage_say(s, line,
              NOTIFY "[\"cccd\",\"" HASH
                     "\",\"%s\",\"00000000ff%054d\",false,1220400,\"1b02ba90\"]}",
              text, 0);
    job *first = job_hold(stage_newest_job(line));
    assert_int_equal(first->offer.header.height, 1220400);
    assert_int_equal(job_bits(first), 48);
    assert_target(&first->offer.network_target,
                  "2ba90000000000000000000000000000000000000000000000000");
    assert_int_equal(target_to_bits(&first->offer.network_target), 0x1b02ba90);
    stage_submit(s, line, 0x204b556d);
    assert_contains(line->sent,
                    "[\"wallet\",\"cccd\",\"0x504c0000204b556d\",\"0x" HASH "\",\"0x" ZEROS "\"]");
    stage_say(s, line, "{\"id\":16,\"result\":null,\"error\":[20,\"job is too old\"]}");
    assert_int_equal(s->verdict, OUTCOME_STALE);
    for (int height = 1220400; height <= 1220401; height++) {
        stage_say(s, line, NOTIFY "[\"%d\",\"" ZEROS "\",\"%s\",\"ff\",false,%d]}", height, text,
                  height);
        assert_int_equal(first->connection == NULL, height == 1220401);
    }
    connection_ask_difficulty(line->caller, 0x1p255, s->now);
    assert_contains(line->sent, "mining.suggest_difficulty");
    job_release(first);
    stage_free(s);
}

/* The example of NiceHash's specification. */
static void ethereum_stratum_submits_the_digits_after_the_prefix(void **state) {
    (void)state;
    static const struct {
        const char *prefix, *submitted;
    } cases[] = {
        {"a2eea0", "\"cfae7df760\""}, {"a2eea", "\"0cfae7df760\""}, {"", "\"000000cfae7df760\""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage *s = open_pool("ethereum-stratum", "ethash", cases[i].prefix);
        stage_line *line = stage_line_of(s, 0, 0);
        assert_contains(line->first, "[\"test\",\"EthereumStratum/1.0.0\"]");
        stage_say(s, line, DIFFICULTY, i == 0 ? "0.5" : "\"5e-1\"");
        stage_say(s, line,
                  NOTIFY
                  "[\"bf0488aa\","
                  "\"abad8f99f3918bf903c6a909d9bbc0fdfa5a2f4b9cb1196175ec825c6610126c\",\"" HASH
                  "\",true]}");
        job *first = job_hold(stage_newest_job(line));
        assert_int_equal(first->epoch.number, 50);
        assert_target(&first->offer.target,
                      "1fffe0000000000000000000000000000000000000000000000000000");
        stage_submit(s, line, 0xcfae7df760);
        assert_contains(line->sent, cases[i].submitted);
        stage_say(
            s, line,
            NOTIFY
            "[\"b\",\"abad8f99f3918bf903c6a909d9bbc0fdfa5a2f4b9cb1196175ec825c6610126c\",\"" ZEROS
            "\",false]}");
        assert_non_null(first->connection);
        stage_say(s, line, NOTIFY "[\"c\",\"" SEED_1 "\",\"" ZEROS "\",false]}");
        assert_null(first->connection);
        job_release(first);
        stage_free(s);
    }
}

static void eth_proxy_sends_the_worker_apart(void **state) {
    (void)state;
    static const struct {
        char *user;
        const char *sent;
    } cases[] = {
        {"0xab", "[\"0xab\",\"x\"]}"},
        {"0xab.", "[\"0xab\",\"x\"]}"},
        {"0xab.r1.hall", "[\"0xab\",\"x\"],\"worker\":\"r1.hall\"}"},
        {"0xab.r1/me@a.example", "[\"0xab/me@a.example\",\"x\"],\"worker\":\"r1\"}"},
        {"j.doe@a.example", "[\"j.doe@a.example\",\"x\"]}"},
        {"me@a.example/r1", "[\"me@a.example/r1\",\"x\"]}"},
        {"0xab/r1/me@a.example", "[\"0xab/r1/me@a.example\",\"x\"]}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        pool_config settings = stage_settings("eth-proxy", "etchash");
        settings.user = cases[i].user;
        stage *s = stage_open(&settings);
        assert_contains(stage_line_of(s, 0, 0)->first, cases[i].sent);
        stage_free(s);
    }
}

static void eth_proxy_sends_late_shares_and_probes_by_asking_for_work(void **state) {
    (void)state;
    stage *s = open_pool("eth-proxy", "ethash", NULL);
    stage_line *line = stage_line_of(s, 0, 0);
    stage_say(s, line, ETH_JOB, 2, 1, ZEROS, "fff", "");
    job *first = job_hold(stage_newest_job(line));
    assert_target(&first->offer.target, "fff");
    unsigned sent = line->sent_count;
    stage_run(s, 15 * SECOND);
    assert_int_equal(line->sent_count, sent + 1);
    stage_say(s, line, ETH_JOB, 2, 1, ZEROS, "fff", "");
    assert_ptr_equal(stage_newest_job(line), first);

    stage_submit(s, line, 1);
    stage_say(s, line, "{\"id\":16,\"result\":false}");
    assert_int_equal(s->verdict, OUTCOME_REJECTED);
    stage_submit(s, line, 2);
    stage_say(s, line, ETH_JOB, 0, 2, ZEROS, "fff", ",\"0x1234\"");
    stage_say(s, line, "{\"id\":17,\"result\":false}");
    assert_int_equal(s->verdict, OUTCOME_STALE);
    assert_int_equal(stage_newest_job(line)->offer.header.height, 0x1234);
    assert_non_null(first->connection);
    stage_say(s, line, ETH_JOB, 0, 3, SEED_1, "fff", ",\"other\"");
    assert_null(first->connection);
    assert_int_equal(stage_newest_job(line)->offer.header.height, 30000);
    job_release(first);
    stage_free(s);
}

static void an_ignored_ethash_login_names_the_other_dialect(void **state) {
    (void)state;
    static const char *const names[] = {"eth-proxy", "ethereum-stratum"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        pool_config settings = stage_settings(names[i], "etchash");
        stage *s = stage_open(&settings);
        if (i == 0)
            stage_say(s, stage_line_of(s, 0, 0), "{\"id\":1,\"result\":null,\"error\":null}");
        stage_run(s, 30 * SECOND);
        assert_contains(reason_of(s), "left the login unanswered");
        assert_contains(reason_of(s), names[1 - i]);
        stage_free(s);
    }
}

static void ergos_target_is_exact_in_every_servers_form(void **state) {
    (void)state;
    static const struct {
        const char *difficulty, *told, *target;
    } cases[] = {
        /* Block 1,761,000's, as ErgoStratumServer sends it. */
        {"1", "559114595224924610520065017669790552967429098604438806772938399",
         "15bf0180a26a9338bd0bfb8fc3f17ed9a3d14a17424c37b91769e"},
        {"30001", "559114595224924610520065017669790552967429098604438806772938399",
         "9f4753f13d9cbaf1c42a943db11e032bf8701ebcfc0860e4220e5f6e"},
        /* Miningcore at 3, and for NiceHash at 3 and at 30,000, where it rounds by 8 %. */
        {"1", "8986374640383026975677539455421380473864106490236703711878656819200",
         "5554aaaaffffffffffffffffffffffffffffffffffffffffffffffff"},
        {"12884901888.0", "8986374640383026975677539455421380473864106490236703711878656819200",
         "5554aaaaffffffffffffffffffffffffffffffffffffffffffffffff"},
        {"128849018880000.0", "822739724457132247715956919699828837158535728105901003605278720",
         "1fffdffffffffffffffffffffffffffffffffffffffffffffffff"},
        {"1", "115792089237316195423570985008687907853269984665640564039457584007913129639935",
         "fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffe"},
    };
    stage *s = open_pool("ergo", "autolykos2", "fed7");
    stage_line *line = stage_line_of(s, 0, 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage_say(s, line, DIFFICULTY, cases[i].difficulty);
        stage_say(s, line, NOTIFY "[\"1a\",1761000,\"" HASH "\",\"\",\"\",4,\"%s\",\"\",true]}",
                  cases[i].told);
        assert_target(&stage_newest_job(line)->offer.target, cases[i].target);
    }
    stage_submit(s, line, 0x7aa9382649d8);
    assert_contains(line->sent, "\"1a\",\"7aa9382649d8\",\"undefined\",\"fed77aa9382649d8\"]");
    stage_free(s);

    pool_config settings = stage_settings("ergo", "autolykos2");
    settings.ignore_difficulty = true;
    s = stage_open(&settings);
    line = stage_line_of(s, 0, 0);
    stage_log_in(s, line, "fed7", 0);
    stage_say(s, line, DIFFICULTY, "8");
    stage_say(s, line, NOTIFY "[\"1a\",1,\"" HASH "\",\"\",\"\",4,\"%s\"]}", cases[2].told);
    assert_target(&stage_newest_job(line)->offer.target, cases[2].target);
    stage_free(s);

    settings = stage_settings("ergo-node", "autolykos2");
    s = stage_open(&settings);
    line = stage_line_of(s, 0, 0);
    stage_say(s, line, "{\"id\":1,\"result\":{\"msg\":\"" HASH "\",\"b\":%s,\"h\":1761000}}",
              cases[0].told);
    assert_target(&stage_newest_job(line)->offer.target, cases[0].target);
    stage_submit(s, line, 1);
    stage_say(s, line,
              "{\"id\":16,\"error\":{\"error\":500,\"detail\":\"Block already solved : 1\"}}");
    assert_int_equal(s->verdict, OUTCOME_STALE);
    stage_free(s);
}

/* The example of NiceHash's specification, and the node's verdicts. */
static void conflux_takes_a_prefix_and_verdicts_in_a_list(void **state) {
    (void)state;
    static const struct {
        const char *members;
        outcome verdict;
    } verdicts[] = {
        {"\"result\":[true]", OUTCOME_ACCEPTED},
        {"\"result\":true", OUTCOME_ACCEPTED},
        {"\"result\":[false]", OUTCOME_REJECTED},
        {"\"result\":[false,\"Solution for a stale job! worker_id = a\"]", OUTCOME_STALE},
        {"\"result\":[false,\"Problem already solved with nonce = 1!\"]", OUTCOME_REJECTED},
        {"\"result\":[true],\"error\":{\"message\":\"no\"}", OUTCOME_REJECTED},
    };
    stage *s = open_pool("conflux", "octopus", NULL);
    stage_line *line = stage_line_of(s, 0, 0);
    stage_say(s, line, NOTIFY "[\"a\",\"1\",\"0x" HASH "\",\"0x%s\"]}",
              "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff");
    const u256 any = u256_max();
    assert_memory_equal(&stage_newest_job(line)->offer.target, &any, sizeof any);
    stage_say(s, line,
              "{\"id\":16,\"method\":\"mining.notify\",\"params\":[\"0000000086cef644\","
              "\"2302785\",\"0x" HASH "\",\"0x55e63b88c2%048d\"],\"xn\":\"30\"}",
              0);
    assert_target(&stage_newest_job(line)->offer.target,
                  "55e63b88c1ffffffffffffffffffffffffffffffffffffffffffffffff");
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        stage_submit(s, line, 0x2978da);
        assert_contains(line->sent, "\"0000000086cef644\",\"0x30000000002978da\",\"0x" HASH "\"]");
        stage_say(s, line, "{\"id\":%zu,%s}", 16 + i, verdicts[i].members);
        assert_int_equal(s->verdicts, i + 1);
        assert_int_equal(s->verdict, verdicts[i].verdict);
    }
    stage_free(s);
}

static void a_node_that_keeps_refusing_polls_loses_its_job_and_is_quoted(void **state) {
    (void)state;
    pool_config settings = stage_settings("ergo-node", "autolykos2");
    stage *s = stage_open(&settings);
    stage_line *line = stage_line_of(s, 0, 0);
    for (int refusals = 4; refusals <= 5; refusals++) {
        stage_say(s, line, "{\"id\":1,\"result\":{\"msg\":\"" HASH "\",\"b\":9,\"h\":1}}");
        for (int i = 0; i < refusals; i++) {
            stage_run(s, SECOND);
            assert_non_null(stage_newest_job(line));
            stage_say(s, line, "{\"id\":1,\"error\":{\"reason\":\"not-found\",\"detail\":null}}");
        }
    }
    assert_null(line->caller);
    assert_string_equal(reason_of(s), "the node has no work: not-found");
    stage_free(s);
}

static void conflux_takes_a_bare_refusal_of_a_late_share_for_stale(void **state) {
    (void)state;
    static const struct {
        const char *result;
        outcome verdict;
        unsigned until_suspended;
    } cases[] = {{"[false]", OUTCOME_STALE, MAX_STALE_IN_A_ROW},
                 {"[false,\"invalid wallet\"]", OUTCOME_REJECTED, MAX_REJECTIONS_IN_A_ROW}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage *s = open_pool("conflux", "octopus", NULL);
        stage_line *line = stage_line_of(s, 0, 0);
        stage_say(s, line, NOTIFY "[\"a\",\"1\",\"" HASH "\",\"0xff\"]}");
        for (unsigned n = 0; n < cases[i].until_suspended; n++) {
            assert_non_null(line->caller);
            stage_submit(s, line, n);
            stage_say(s, line, NOTIFY "[\"a\",\"1\",\"0x%064x\",\"0xff\"]}", n);
            stage_run(s, SECOND);
            stage_say(s, line, "{\"id\":%u,\"result\":%s}", FIRST_SUBMIT_REQUEST + n,
                      cases[i].result);
            assert_int_equal(s->verdict, cases[i].verdict);
        }
        assert_null(line->caller);
        stage_free(s);
    }
}

/* It delays two shares on each of many connections. */
static void a_stall_does_not_suspend_a_conflux_pool(void **state) {
    (void)state;
    static const char *const results[] = {"[false]", "[false,\"invalid share\"]"};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        pool_config settings = stage_settings("conflux", "octopus");
        settings.max_connections = MAX_STALE_IN_A_ROW;
        stage *s = stage_open(&settings);
        for (unsigned n = 0; n < MAX_STALE_IN_A_ROW; n++) {
            stage_line *line = stage_line_of(s, 0, n);
            stage_say(s, line, NOTIFY "[\"a\",\"1\",\"" HASH "\",\"0xff\"]}");
            stage_submit(s, line, 0);
            stage_submit(s, line, 1);
            stage_say(s, line, NOTIFY "[\"a\",\"1\",\"" SEED_1 "\",\"0xff\"]}");
            pool_widen(&s->pools, &s->pools.items[0], "a test needs it");
            stage_run(s, 100 * MILLISECOND);
        }
        for (unsigned n = 0; n < 2 * MAX_STALE_IN_A_ROW; n++) {
            stage_line *line = stage_line_of(s, 0, n / 2);
            stage_say(s, line, "{\"id\":%u,\"result\":%s}", FIRST_SUBMIT_REQUEST + n % 2,
                      results[i]);
            assert_non_null(line->caller);
        }
        assert_int_equal(s->verdicts, 2 * MAX_STALE_IN_A_ROW);
        stage_free(s);
    }
}

#define KAWPOW_JOB(seed, target, height)                                                           \
    NOTIFY "[\"a\",\"" HASH "\",\"" seed "\",\"" target "\",true," height "]}"
#define ERGO_JOB(height, target)                                                                   \
    NOTIFY "[\"a\"," height ",\"" HASH "\",\"\",\"\",4,\"" target "\"]}"

static void submit_with_score(stage *s, stage_line *line, u256 score) {
    const job *j = stage_newest_job(line);
    connection_submit(line->caller,
                      &(submission){j, &j->offer.header, NULL, &(checked){.score = score}, 0}, NULL,
                      s->now);
}

static void a_kawpow_pool_may_judge_by_a_target_that_came_without_a_job(void **state) {
    (void)state;
    const u256 easy = {{[30] = 0x80}}, hard = {{[31] = 0x80}};
    stage *s = open_pool("kawpow", "kawpow", "");
    stage_line *line = stage_line_of(s, 0, 0);
    stage_say(s, line, KAWPOW_JOB(ZEROS, "ffff", "1"));
    stage_say(s, line, "{\"method\":\"mining.set_target\",\"params\":[\"%064x\"]}", 0xff);
    submit_with_score(s, line, easy);
    stage_say(s, line, "{\"id\":16,\"error\":[23,\"Low difficulty share\",null]}");
    assert_int_equal(s->verdict, OUTCOME_REJECTED);
    assert_int_equal(s->pools.items[0].reputation->rejections, 0);

    const unsigned sent = line->sent_count;
    submit_with_score(s, line, easy);
    assert_true(s->verdict == OUTCOME_LOCAL && line->sent_count == sent);
    submit_with_score(s, line, hard);
    stage_say(s, line, KAWPOW_JOB(ZEROS, "ffff", "1"));
    submit_with_score(s, line, easy);
    assert_int_equal(line->sent_count, sent + 2);
    stage_free(s);
}

static void a_job_that_cannot_be_mined_ends_its_connection_with_the_reason(void **state) {
    (void)state;
    static const struct {
        const char *protocol, *algorithm, *prefix, *line, *reason;
    } cases[] = {
        {"kawpow", "kawpow", "", KAWPOW_JOB(HASH, "ff", "1"), "fits no epoch of kawpow"},
        {"kawpow", "kawpow", "", KAWPOW_JOB(SEED_1, "ff", "1300"), "but does in firopow"},
        {"kawpow", "kawpow", "", KAWPOW_JOB(SEED_1, "ff", "4294974796"), "4294974796 is beyond"},
        {"kawpow", "kawpow", "", KAWPOW_JOB(ZEROS, "ff", "-1"), "\"height\""},
        {"kawpow", "kawpow", "", KAWPOW_JOB(ZEROS, ZEROS, "1"), "the target is zero"},
        {"kawpow", "kawpow", "", KAWPOW_JOB(ZEROS, "1" ZEROS, "1"), "below 2^256"},
        {"ethereum-stratum", "etchash", "", NOTIFY "[\"a\",\"" HASH "\",\"" ZEROS "\"]}",
         "fits no epoch"},
        {"eth-proxy", "ethash", NULL, "{\"result\":[\"" HASH "\",\"" SEED_1 "\",\"0x0\"]}",
         "is zero"},
        {"ergo", "autolykos2", "", ERGO_JOB("2000000000", "9"), "is beyond"},
        {"ergo", "autolykos2", "", ERGO_JOB("1", "0"), "the target is zero"},
        {"ergo", "autolykos2", "", ERGO_JOB("1", "5.5e62"), "not a decimal number"},
        {"conflux", "octopus", NULL, NOTIFY "[\"a\",\"1\",\"" HASH "\",\"0x0\"]}", "is zero"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage *s = open_pool(cases[i].protocol, cases[i].algorithm, cases[i].prefix);
        stage_line *line = stage_line_of(s, 0, 0);
        stage_say(s, line, "%s", cases[i].line);
        assert_null(line->caller);
        assert_non_null(stage_line_of(s, 1, 0));
        assert_contains(reason_of(s), cases[i].reason);
        assert_null(strstr(reason_of(s), "may speak"));
        stage_free(s);
    }
}

static void a_seed_without_a_height_names_the_variant_that_it_may_be_of(void **state) {
    (void)state;
    static const struct {
        const char *algorithm;
        uint32_t seed_steps;
        const char *ending;
    } cases[] = {
        {"ethash", 866, "check its coin and user; its jobs fit etchash too"},
        {"etchash", 856, "check its coin and user; its jobs fit ethash too"},
        {"ethash", 857, "check its coin and user"},
        {"etchash", 857, "fits no epoch of etchash, but does one of ethash"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage *s = open_pool("eth-proxy", cases[i].algorithm, NULL);
        stage_line *line = stage_line_of(s, 0, 0);
        u256 seed;
        char text[U256_TEXT_SIZE];
        epoch_seed(&(epoch){.seed_steps = cases[i].seed_steps}, seed.bytes);
        stage_say(s, line, ETH_JOB, 0, 1, u256_format(&seed, text), "ff", "");
        for (unsigned id = FIRST_SUBMIT_REQUEST; line->caller; id++) {
            stage_submit(s, line, id);
            stage_say(s, line, "{\"id\":%u,\"result\":false}", id);
        }
        assert_contains(reason_of(s), cases[i].ending);
        assert_string_equal(strstr(reason_of(s), cases[i].ending), cases[i].ending);
        stage_free(s);
    }
}

static void the_practice_pool_keeps_its_height_and_pace(void **state) {
    (void)state;
    pool_config settings = stage_settings("kawpow", "kawpow");
    settings.url.scheme = SCHEME_PRACTICE;
    settings.practice_height = 7480;
    settings.practice_block_interval = 450 * MILLISECOND;
    stage *s = stage_open(&settings);
    for (int tick = 0; tick < 90; tick++)
        stage_run(s, 100 * MILLISECOND);
    const job_offer *offer = &connection_look(s->pools.items[0].connections[0]).job->offer;
    char seed[2 * SEED_SIZE + 1];
    assert_int_equal(offer->header.height, 7500);
    assert_string_equal(hex_encode(offer->seed, SEED_SIZE, seed), SEED_1);
    stage_free(s);
}

/* The pool's side reads the miner's last line. The caller releases `*message`. */
static miner_call hear(const server_dialect *server, const stage_line *line, json_t **message) {
    *message = json_loads(line->sent, 0, NULL);
    miner_call call = {.id = json_object_get(*message, "id"),
                       .method = json_string_value(json_object_get(*message, "method"))};
    for (const server_method *m = server->methods; m->name; m++)
        call.kind = strcmp(m->name, call.method) == 0 ? m->kind : call.kind;
    error err;
    assert_true(server->read_call(NULL, *message, &call, &err));
    return call;
}

static void pass_on(stage *s, stage_line *line, actions *out) {
    for (size_t i = 0; i < out->count; i++)
        stage_say(s, line, "%s", out->items[i].text);
    actions_clear(out);
}

static void serve_login(stage *s, const server_dialect *server, const served_job *work) {
    stage_line *line = stage_line_of(s, 0, 0);
    actions out = {0};
    for (call_kind kind = CALL_UNKNOWN; kind != CALL_LOGIN;) {
        json_t *message = NULL;
        const miner_call call = hear(server, line, &message);
        kind = call.kind;
        assert_true(kind == CALL_SUBSCRIBE || strcmp(call.user, "wallet") == 0);
        server->accept(&call, work, &out);
        json_decref(message);
        pass_on(s, line, &out);
    }
}

static void serve_share(stage *s, const server_dialect *server, const served_job *work,
                        refusal why) {
    stage_line *line = stage_line_of(s, 0, 0);
    stage_submit(s, line, 0x12345678);
    json_t *message = NULL;
    const miner_call call = hear(server, line, &message);
    assert_int_equal(call.share.nonce | (call.share.nonce_bits < 64 ? work->first_nonce : 0),
                     work->first_nonce | 0x12345678);
    if (call.share.job_id)
        assert_string_equal(json_string_value(call.share.job_id), work->id);
    else
        assert_memory_equal(call.share.header_hash, work->job->offer.header.bytes, 32);
    actions out = {0};
    if (why == REFUSAL_NONE)
        server->accept(&call, NULL, &out);
    else
        server->refuse(&call, why, why == REFUSAL_STALE ? "stale share" : "no", &out);
    json_decref(message);
    pass_on(s, line, &out);
    assert_int_equal(s->verdict, why == REFUSAL_NONE    ? OUTCOME_ACCEPTED
                                 : why == REFUSAL_STALE ? OUTCOME_STALE
                                                        : OUTCOME_REJECTED);
}

static void serve_jobs(const char *protocol, const char *algorithm_name) {
    pool_config settings = stage_settings(protocol, algorithm_name);
    stage *s = stage_open(&settings);
    const server_dialect *server = server_dialect_of(protocol);
    job source = {.offer.header = {.height = 37000}, .algorithm = settings.algorithm};
    source.epoch = settings.algorithm->dataset->epoch_at(settings.algorithm, 37000);
    epoch_seed(&source.epoch, source.offer.seed);
    served_job work = {
        .job = &source, .prefix = "00000000", .free_bits = 32, .has_new_target = true};
    serve_login(s, server, &work);
    uint64_t seed = 1;
    for (unsigned round = 0; round < 30; round++) {
        work.has_new_prefix = server->prefix != PREFIX_NONE;
        work.first_nonce = work.has_new_prefix ? random_next(&seed) << 32 : 0;
        snprintf(work.prefix, sizeof work.prefix, "%08x", (unsigned)(work.first_nonce >> 32));
        snprintf(work.id, sizeof work.id, "%08u", round);
        work.target = target_of_difficulty(random_next(&seed) >> 2 * round);
        source.offer.header.bytes[round] = 0xab;
        actions out = {0};
        server->push_job(&work, &out);
        pass_on(s, stage_line_of(s, 0, 0), &out);
        const job *got = stage_newest_job(stage_line_of(s, 0, 0));
        assert_memory_equal(got->offer.header.bytes, source.offer.header.bytes, 32);
        assert_int_equal(got->offer.header.height,
                         strcmp(protocol, "ethereum-stratum") == 0 ? 30000 : 37000);
        assert_true(u256_compare(&got->offer.target, &work.target) <= 0);
        assert_true(target_difficulty(&got->offer.target) <
                    1.000001 * target_difficulty(&work.target));
        static const refusal turns[] = {REFUSAL_NONE, REFUSAL_STALE, REFUSAL_DUPLICATE};
        serve_share(s, server, &work, turns[round % COUNT_OF(turns)]);
    }
    stage_free(s);
}

static void each_miners_side_understands_its_pools_side(void **state) {
    (void)state;
    serve_jobs("kawpow", "kawpow");
    serve_jobs("eth-proxy", "ethash");
    serve_jobs("ethereum-stratum", "ethash");
    serve_jobs("ergo", "autolykos2");
    serve_jobs("conflux", "octopus");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kawpow_job_has_its_height_and_both_targets),
        cmocka_unit_test(ethereum_stratum_submits_the_digits_after_the_prefix),
        cmocka_unit_test(eth_proxy_sends_the_worker_apart),
        cmocka_unit_test(eth_proxy_sends_late_shares_and_probes_by_asking_for_work),
        cmocka_unit_test(an_ignored_ethash_login_names_the_other_dialect),
        cmocka_unit_test(ergos_target_is_exact_in_every_servers_form),
        cmocka_unit_test(conflux_takes_a_prefix_and_verdicts_in_a_list),
        cmocka_unit_test(a_node_that_keeps_refusing_polls_loses_its_job_and_is_quoted),
        cmocka_unit_test(conflux_takes_a_bare_refusal_of_a_late_share_for_stale),
        cmocka_unit_test(a_stall_does_not_suspend_a_conflux_pool),
        cmocka_unit_test(a_kawpow_pool_may_judge_by_a_target_that_came_without_a_job),
        cmocka_unit_test(a_job_that_cannot_be_mined_ends_its_connection_with_the_reason),
        cmocka_unit_test(a_seed_without_a_height_names_the_variant_that_it_may_be_of),
        cmocka_unit_test(the_practice_pool_keeps_its_height_and_pace),
        cmocka_unit_test(each_miners_side_understands_its_pools_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
