DATASET_KERNEL build(BUILD_PARAMETERS) {
    build_element(&slice, part, get_global_id(0));
}
