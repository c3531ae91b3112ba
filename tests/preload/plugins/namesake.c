/* Nothing to do with CUDA, but for a name. */
int cuMemAlloc_v2(void) {
    return 4242;
}
