#include "tests/unit/controller/stage.h"

void stage_log_in(stage *s, stage_line *line, const char *extranonce1, unsigned extranonce2_size) {
    stage_say(s, line, "{\"id\":1,\"result\":[[\"mining.notify\",\"1\"],\"%s\",%u],\"error\":null}",
              extranonce1, extranonce2_size);
    stage_say(s, line, "{\"id\":2,\"result\":true,\"error\":null}");
}

void stage_bitcoin_job(stage *s, stage_line *line, unsigned block, unsigned id, bool clean) {
    stage_say(
        s, line,
        "{\"id\":null,\"method\":\"mining.notify\",\"params\":[\"%u\",\"%064x\",\"01\",\"02\","
        "[],\"00000006\",\"1c073cc2\",\"%08x\",%s]}",
        id, block, id / 2, clean ? "true" : "false");
}

void stage_dcrpool_job(stage *s, stage_line *line, unsigned block, unsigned id, bool clean) {
    stage_say(
        s, line,
        "{\"id\":null,\"method\":\"mining.notify\",\"params\":[\"%u\",\"%064x\",\"%0288d\",\"\","
        "[],\"0a000000\",\"a6a5001b\",\"%08x\",%s]}",
        id, block, 0, id / 2, clean ? "true" : "false");
}

void stage_cryptonote_job(stage *s, stage_line *line, unsigned block, unsigned id,
                          unsigned top_byte, const char *target) {
    stage_say(s, line,
              "{\"method\":\"job\",\"params\":{\"job_id\":\"%u\",\"target\":\"%s\","
              "\"blob\":\"0100f4bedfb405%064x000000%02x%064x01\"}}",
              id, target, block, top_byte, id / 2);
}
