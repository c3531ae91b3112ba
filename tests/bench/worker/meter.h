/* Memory in use as the system sees it, which no allocator in the process can colour. */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include <cstdint>

/* On the whole card, by NVML. */
int64_t device_bytes_used();

/* The process's resident set, which includes its pinned memory. */
int64_t host_bytes_used();

#endif
