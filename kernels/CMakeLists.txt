find_package(OpenCL REQUIRED)

add_library(rookery_kernels STATIC
    backlog.c flight.c self_test.c solver.c tuner.c
    opencl/api.c opencl/bus.c opencl/context.c opencl/device.c opencl/missing.c opencl/paging.c
    opencl/program.c opencl/selection.c opencl/stream.c
    cuckoo/arena.c cuckoo/cycles.c cuckoo/engine.c cuckoo/geometry.c cuckoo/known.c cuckoo/launch.c
    cuckoo/plan.c cuckoo/rounds.c cuckoo/schedule.c cuckoo/search.c cuckoo/seeders.c
    cuckoo/survival.c cuckoo/tuning.c
    scan/scan.c decred/decred.c tribus/tribus.c
    batch/batcher.c cryptonight/cryptonight.c astrobwt/astrobwt.c
    dataset/dataset.c dataset/programs.c dataset/search.c dataset/table.c dataset/tables.c
    dataset/trials.c
    autolykos2/autolykos2.c ethash/ethash.c kawpow/kawpow.c octopus/octopus.c)
target_link_libraries(rookery_kernels PUBLIC rookery_pow OpenCL::OpenCL m)

rookery_embed(rookery_kernels cuckoo_source opencl/prelude.cl
    hashes/siphash.cl cuckoo/step.h cuckoo/graph.cl cuckoo/nodes.cl cuckoo/tile.cl cuckoo/bins.cl
    cuckoo/seed.cl cuckoo/split.cl cuckoo/marks.cl cuckoo/exact.cl cuckoo/trim.cl cuckoo/fold.cl
    cuckoo/overlap.cl cuckoo/walk.cl cuckoo/recover.cl)
rookery_embed(rookery_kernels blake3_source opencl/prelude.cl
    scan/launch.h hashes/blake256.h decred/inputs.h decred/round.cl decred/blake3.cl scan/scan.cl)
rookery_embed(rookery_kernels blake256_source opencl/prelude.cl
    scan/launch.h hashes/blake256.h decred/inputs.h decred/round.cl decred/blake256.cl scan/scan.cl)
rookery_embed(rookery_kernels tribus_source opencl/prelude.cl
    scan/launch.h hashes/aes.cl hashes/jh.cl hashes/keccak.cl tribus/echo.cl tribus/tribus.cl
    scan/scan.cl)
rookery_embed(rookery_kernels cryptonight_source opencl/prelude.cl
    batch/shapes.h hashes/aes.cl hashes/blake256.h hashes/jh.cl hashes/keccak.cl batch/input.cl
    cryptonight/step.h cryptonight/state.cl cryptonight/rows.cl cryptonight/loop.cl
    cryptonight/finalisers.cl cryptonight/finish.cl)
rookery_embed(rookery_kernels astrobwt_source opencl/prelude.cl
    batch/shapes.h hashes/keccak.cl batch/input.cl astrobwt/step.h astrobwt/stages.cl
    astrobwt/text.cl astrobwt/scatter.cl astrobwt/order.cl astrobwt/absorb.cl)
rookery_embed(rookery_kernels item_builder_source opencl/prelude.cl
    dataset/launch.h dataset/rows.cl hashes/keccak.cl dataset/items.cl)
rookery_embed(rookery_kernels ethash_source opencl/prelude.cl
    dataset/launch.h dataset/rows.cl dataset/lanes.cl hashes/keccak.cl ethash/ethash.cl)
rookery_embed(rookery_kernels octopus_portable_source opencl/prelude.cl
    dataset/launch.h dataset/rows.cl dataset/lanes.cl hashes/keccak.cl hashes/siphash.cl
    octopus/sizes.h octopus/field.cl octopus/transform.cl octopus/portable.cl octopus/search.cl)
rookery_embed(rookery_kernels octopus_tensor_source opencl/prelude.cl
    dataset/launch.h dataset/rows.cl dataset/lanes.cl hashes/keccak.cl hashes/siphash.cl
    octopus/sizes.h octopus/field.cl octopus/tile.cl octopus/tensor.cl octopus/search.cl)
rookery_embed(rookery_kernels autolykos2_build_source opencl/prelude.cl
    dataset/launch.h dataset/rows.cl autolykos2/blake2b.cl autolykos2/element.cl
    autolykos2/build.cl)
rookery_embed(rookery_kernels autolykos2_search_source opencl/prelude.cl
    dataset/launch.h dataset/rows.cl dataset/lanes.cl autolykos2/blake2b.cl autolykos2/element.cl
    autolykos2/search.cl)
rookery_embed(rookery_kernels kawpow_source opencl/prelude.cl
    dataset/launch.h dataset/rows.cl dataset/lanes.cl hashes/keccak.cl hashes/keccak800.cl
    kawpow/kawpow.cl)
