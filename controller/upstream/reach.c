#include "controller/upstream/reach.h"

#include <stdlib.h>

#include "common/memory.h"
#include "controller/upstream/catalog.h"

enum { DIAL_SECONDS = 15 };

void reach_prepare(CURL *curl, const pool_config *pool) {
    /* libcurl has no scheme for a bare stream. HTTP's sends nothing while ALPN is off. */
    const char *path = catalog_protocol(pool->protocol)->path;
    char *url = must_format("%s://%s:%u%s", address_is_encrypted(&pool->url) ? "https" : "http",
                            pool->url.server.host, pool->url.server.port, path ? path : "");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(curl, CURLOPT_SSL_ENABLE_ALPN, 0L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* or the environment could choose one */
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)DIAL_SECONDS);
    if (pool->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, pool->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

static int is_abandoned(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    (void)a, (void)b, (void)c, (void)d;
    reach_watch *watch = context;
    return atomic_load(&watch->abandoned);
}

void reach_watch_over(CURL *curl, reach_watch *watch) {
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, watch->reason);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_abandoned);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, watch);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

void reach_explain(const reach_watch *watch, const char *doing, CURLcode code, error *reason) {
    error_set(reason, "%s: %s%s", doing,
              watch->reason[0] ? watch->reason : curl_easy_strerror(code),
              code == CURLE_PEER_FAILED_VERIFICATION
                  ? " (if the pool has its own certificate, name it in ca_file)"
                  : "");
}
