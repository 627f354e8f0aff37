#include <stdio.h>

#include "common/hex.h"
#include "ctl/commands.h"
#include "pow/algorithm.h"

int ctl_hash(int argc, char **argv, void *context) {
    (void)context;
    const command cmd = {
        .name = "rookeryctl hash",
        .operands = "ALGORITHM HEX",
        .help = "Prints the controller's own digest of those bytes, in the order that the hash\n"
                "function returns it. Block explorers show the bytes reversed.",
    };
    option_list operands = {0};
    int status = EXIT_DONE;
    if (!options_parse(&cmd, argc, argv, &operands, &status))
        return status;
    if (operands.count != 2)
        return options_refuse(&cmd, "an algorithm, such as tribus, and bytes in hex are required");
    error err;
    const algorithm *alg = algorithm_find(operands.items[0], &err);
    if (!alg)
        return options_refuse(&cmd, "%s", err.text);
    if (!alg->hash)
        return options_refuse(&cmd, "%s is not a hash; 'rookeryctl verify' checks its proofs",
                              alg->name);
    uint8_t bytes[MAX_HASH_INPUT];
    size_t size = 0;
    if (!hex_decode(operands.items[1], bytes, sizeof bytes, &size, &err))
        return options_refuse(&cmd, "the input %s", err.text);
    if (size < alg->shortest_input)
        return options_refuse(&cmd, "%s hashes %zu bytes or more, and the input has %zu", alg->name,
                              alg->shortest_input, size);
    uint8_t digest[32];
    char text[2 * sizeof digest + 1];
    alg->hash(bytes, size, digest);
    puts(hex_encode(digest, sizeof digest, text));
    return EXIT_DONE;
}
