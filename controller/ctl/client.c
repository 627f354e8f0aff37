#include "controller/ctl/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/memory.h"
#include "controller/state_dir.h"

static const long timeout_seconds = 15;

static void explain(CURL *curl, CURLcode result, const char *state_dir, error *err) {
    long cause = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    if (result == CURLE_COULDNT_CONNECT && cause == EACCES)
        error_set(err, "this user may not reach the controller in %s; run this as its user",
                  state_dir);
    else if (result == CURLE_COULDNT_CONNECT)
        error_set(err,
                  "no controller is running in %s; start it, or give --state-dir its \"state_dir\"",
                  state_dir);
    else
        error_set(err, "the controller in %s did not answer: %s; see its log", state_dir,
                  curl_easy_strerror(result));
}

static bool fetch(const char *state_dir, const char *route, FILE *body, error *err) {
    struct sockaddr_un address;
    int directory = state_dir_socket(state_dir, &address, err);
    if (directory < 0)
        return FAIL(err, "%s; give --state-dir the controller's \"state_dir\"", err->text);
    char *url = must_format("http://localhost%s", route);
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, address.sun_path);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, timeout_seconds);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    CURLcode result = curl_easy_perform(curl);
    if (result != CURLE_OK)
        explain(curl, result, state_dir, err);
    curl_easy_cleanup(curl);
    free(url);
    close(directory);
    return result == CURLE_OK;
}

json_t *client_get(const char *state_dir, const char *route, error *err) {
    char *text = NULL;
    size_t size = 0;
    FILE *body = open_memstream(&text, &size);
    if (!body) {
        error_set(err, "out of memory");
        return NULL;
    }
    bool fetched = fetch(state_dir, route, body, err);
    fclose(body);
    json_error_t cause;
    json_t *reply = fetched ? json_loadb(text, size, 0, &cause) : NULL;
    if (fetched && !reply)
        error_set(err, "the controller's reply to %s is not JSON: %s", route, cause.text);
    free(text);
    return reply;
}
