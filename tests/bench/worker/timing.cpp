#include "timing.h"

#include <sched.h>
#include <vector>

#include "tests/gpu/programs/check.h"

static std::vector<int> allowed_cores() {
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set));
    std::vector<int> cores;
    for (int core = CPU_SETSIZE - 1; core >= 0; core--)
        if (CPU_ISSET(core, &set))
            cores.push_back(core);
    return cores;
}

void pin_to_core(unsigned nth) {
    static const std::vector<int> cores = allowed_cores();
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cores[nth % cores.size()], &set);
    CHECK(sched_setaffinity(0, sizeof set, &set));
}
