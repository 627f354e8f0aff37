/* The floor under the controller's cost: a ROUTER with CURVE that does nothing but pass jobs on.
 * It prints its port and a join token, and "ready" once every peer has spoken. Then each line of
 * input sends them all one message, and is answered with its size. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "common/memory.h"
#include "common/options.h"
#include "pow/decred.h"
#include "proto/address.h"
#include "tests/bench/simulator/rig.h"

enum { BACKLOG = 8192, ROUTE_SIZE = 5 /* of the routing ids that ZeroMQ makes */ };

/* With `gpus` at 0 it is as short as a job can be: a header and a target. Otherwise it is what the
 * controller sends: for each GPU two cancellations and a lease. */
static uint8_t *pack_job(size_t gpus, size_t *size) {
    uint8_t bytes[DECRED_HEADER_SIZE] = {0};
    Wire__Field nonce = WIRE__FIELD__INIT;
    nonce.width = 8;
    Wire__Header hdr = WIRE__HEADER__INIT;
    hdr.algorithm = "blake3-decred";
    hdr.content = (ProtobufCBinaryData){sizeof bytes, bytes};
    hdr.nonce = (Wire__Field *[]){&nonce};
    hdr.n_nonce = 1;
    Wire__Lease item = WIRE__LEASE__INIT;
    item.id = item.first = item.last = item.lifetime_ms = 100000;
    item.device = "0000:01:00.0";
    item.target = (ProtobufCBinaryData){WIRE_TARGET_SIZE, bytes};
    Wire__Cancel cancel = WIRE__CANCEL__INIT;
    cancel.lease = item.id;
    cancel.abort_now = true;
    Wire__Lease *leases[RIG_GPUS];
    Wire__Cancel *cancels[2 * RIG_GPUS];
    for (size_t i = 0; i < COUNT_OF(cancels); i++) {
        leases[i / 2] = &item;
        cancels[i] = &cancel;
    }
    Wire__Work work = WIRE__WORK__INIT;
    work.headers = (Wire__Header *[]){&hdr};
    work.n_headers = 1;
    work.leases = leases;
    work.n_leases = MAX(gpus, 1);
    work.cancels = cancels;
    work.n_cancels = 2 * gpus;
    Wire__Down down = WIRE__DOWN__INIT;
    down.body_case = WIRE__DOWN__BODY_WORK;
    down.work = &work;
    return message_pack(&down.base, size);
}

static bool listen_on_loopback(void *router) {
    join_token token = {.ticket_size = 1};
    uint8_t secret[WIRE_KEY_SIZE];
    crypto_box_keypair(token.farm_key, secret);
    char address[NUMERIC_ADDRESS_SIZE];
    size_t size = sizeof address;
    if (zmq_setsockopt(router, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) != 0 ||
        zmq_setsockopt(router, ZMQ_CURVE_SECRETKEY, secret, sizeof secret) != 0 ||
        zmq_setsockopt(router, ZMQ_BACKLOG, &(int){BACKLOG}, sizeof(int)) != 0 ||
        zmq_setsockopt(router, ZMQ_LINGER, &(int){0}, sizeof(int)) != 0 ||
        zmq_bind(router, "tcp://127.0.0.1:*") != 0 ||
        zmq_getsockopt(router, ZMQ_LAST_ENDPOINT, address, &size) != 0)
        return false;
    char text[TOKEN_TEXT_SIZE];
    printf("%s %s\n", strrchr(address, ':') + 1, token_format(&token, text));
    return true;
}

static void serve(void *router, size_t count) {
    uint8_t *routes = must_alloc(count, ROUTE_SIZE);
    for (size_t i = 0; i < count; i++) {
        zmq_recv(router, routes + i * ROUTE_SIZE, ROUTE_SIZE, 0);
        zmq_recv(router, &(char){0}, 1, 0);
    }
    puts("ready");
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        size_t size = 0;
        uint8_t *job = pack_job(strcmp(line, "short\n") == 0 ? 0 : RIG_GPUS, &size);
        for (size_t i = 0; i < count; i++) {
            zmq_send(router, routes + i * ROUTE_SIZE, ROUTE_SIZE, ZMQ_SNDMORE);
            zmq_send(router, job, size, 0);
        }
        free(job);
        printf("%zu\n", size);
    }
    free(routes);
}

int main(int argc, char **argv) {
    uint64_t count = 0;
    const option options[] = {{"peers", "N", "how many to wait for", true, .integer = &count}};
    const command cmd = {.name = "bench_router",
                         .help = "A bare ZeroMQ ROUTER with CURVE, for tests/bench/fleet.py.",
                         .options = options,
                         .option_count = COUNT_OF(options)};
    int status = EXIT_USAGE;
    if (sodium_init() < 0 || !options_parse(&cmd, argc, argv, NULL, &status))
        return status;
    setvbuf(stdout, NULL, _IOLBF, 0);
    void *context = zmq_ctx_new();
    void *router = zmq_socket(context, ZMQ_ROUTER);
    bool listening = listen_on_loopback(router);
    if (listening)
        serve(router, count);
    else
        fprintf(stderr, "bench_router: cannot listen: %s\n", zmq_strerror(zmq_errno()));
    zmq_close(router);
    zmq_ctx_term(context);
    return listening ? EXIT_DONE : EXIT_FAILED;
}
